package dev.freshet.schemas.chunk;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.wire.ElementType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;

class EpisodeInfoTest {
  private static final Spaces SPACES =
      new Spaces(new Space.Array(List.of(1)), new Space.Discrete(2));
  private final ChunkValidator validator = new ChunkValidator(SPACES);

  private static Chunk createEpisode() {
    List<Chunk> chunks = new ArrayList<>();
    ChunkBuilder builder =
        new ChunkBuilder(new Chunk.Origin("p", "a", "s"), SPACES, 8, chunks::add);
    float[] zero = {0};
    for (int step = 1; step <= 3; step++) {
      builder.addStep(
          new ChunkBuilder.Step(zero, zero, 0, 1, zero, step == 3, false), OptionalLong.empty());
    }
    return chunks.getFirst();
  }

  private static Chunk addColumn(Chunk chunk, String name, ElementType type, byte[] data) {
    return chunk.withColumns(Map.of(new Column(name, type, List.of()), data));
  }

  @Test
  void sendsOnlyBooleansAndFiniteNumbersWithValidKeys() {
    Map<String, ?> info =
        Map.of(
            "is_success",
            true,
            "lives",
            3L,
            "nan",
            Double.NaN,
            "overflow",
            1e300,
            "text",
            "1",
            "has space",
            1,
            "k".repeat(65),
            1);
    Chunk chunk = Chunk.decode(EpisodeInfo.attachValues(createEpisode(), info).encode());

    validator.validateChunk(chunk);
    assertThat(EpisodeInfo.readValues(chunk)).isEqualTo(Map.of("is_success", 1f, "lives", 3f));
  }

  @Test
  void onlyLastSliceRetainsValues() {
    Chunk chunk = EpisodeInfo.attachValues(createEpisode(), Map.of("lives", 3));

    assertThat(EpisodeInfo.readValues(chunk.slice(0, 2))).isEmpty();
    assertThat(EpisodeInfo.readValues(chunk.slice(2, 3))).isEqualTo(Map.of("lives", 3f));
  }

  @Test
  void keyLimitRetainsSuccessAndRejectsAdditionalColumn() {
    Map<String, Object> info = new HashMap<>(Map.of("is_success", false));
    for (int index = 10; index < 30; index++) {
      info.put("a" + index, index);
    }
    Chunk chunk = EpisodeInfo.attachValues(createEpisode(), info);

    validator.validateChunk(chunk);
    assertThat(EpisodeInfo.readValues(chunk)).hasSize(16).containsKeys("a24", "is_success");
    assertThatThrownBy(() ->
            validator.validateChunk(addColumn(chunk, "info/z", ElementType.FLOAT32, new byte[4])))
        .hasMessageContaining("expected at most 16 info columns");
  }

  @Test
  void ignoresNanButRejectsMalformedColumn() {
    Chunk chunk =
        addColumn(createEpisode(), "info/x", ElementType.FLOAT32, new byte[] {0, 0, -64, 127});

    assertThat(validator.isValid(chunk)).isTrue();
    assertThat(EpisodeInfo.readValues(chunk)).isEmpty();
    assertThat(
            List.of(
                addColumn(createEpisode(), "info/x", ElementType.FLOAT32, new byte[3]),
                addColumn(createEpisode(), "info/x", ElementType.INT32, new byte[4]),
                addColumn(createEpisode(), "info/", ElementType.FLOAT32, new byte[4])))
        .noneMatch(validator::isValid);
  }
}
