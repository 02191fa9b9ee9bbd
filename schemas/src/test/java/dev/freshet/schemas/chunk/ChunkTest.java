package dev.freshet.schemas.chunk;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ChunkTest {
  private static final Spaces SPACES =
      new Spaces(new Space.Array(List.of(2)), new Space.Box(List.of(-1f), List.of(2f)));
  private final List<Chunk> chunks = new ArrayList<>();
  private final ChunkBuilder builder =
      new ChunkBuilder(new Chunk.Origin("p", "a", "s"), SPACES, 3, chunks::add);

  private void addStep(float from, float action, double reward, boolean terminated, long version) {
    builder.addStep(
        new ChunkBuilder.Step(
            new float[] {from, 0},
            new float[] {action},
            -1,
            reward,
            new float[] {from + 1, 0},
            terminated,
            false),
        OptionalLong.of(version));
  }

  @Test
  void emitsChunkWhenFullOrOnVersionChangeDiscontinuityOrEpisodeEnd() {
    IntStream.range(0, 4).forEach(index -> addStep(index, 0, 1, false, 0));
    addStep(4, 0, 1, false, 1);
    addStep(9, 0, 1, false, 1);
    addStep(10, 0, 1, true, 1);
    assertThat(chunks).extracting(Chunk::sequence).containsExactly(0L, 3L, 4L, 5L);
    assertThat(chunks).extracting(Chunk::steps).containsExactly(3, 1, 1, 2);
    assertThat(chunks.get(3).ending())
        .isEqualTo(new Chunk.Ending(true, false, new Chunk.Totals(7, 7)));
    chunks.forEach(new ChunkValidator(SPACES)::validateChunk);
  }

  @Test
  void rejectsStepCountThatExceedsRecordSize() {
    Chunk oversized =
        new Chunk(
            new Chunk.Origin("p", "a", "s"),
            0,
            0,
            Optional.empty(),
            OptionalLong.empty(),
            Chunk.MAX_STEPS,
            Chunk.Ending.CONTINUES,
            Map.of());

    assertThatThrownBy(() -> Chunk.decode(oversized.encode()))
        .hasMessageEndingWith("cannot hold 65536 steps");
  }

  @Test
  void encodesToGoldenBytes() throws IOException {
    addStep(0, 0.5f, 1, false, 7);
    addStep(1, -1, 2, true, 7);
    byte[] golden = getClass().getResourceAsStream("/chunk-v1.avro").readAllBytes();
    assertThat(chunks.get(0).encode()).isEqualTo(golden);
    assertThat(Chunk.decode(golden)).usingRecursiveComparison().isEqualTo(chunks.get(0));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          0        | 0   | NaN | row 0: reward is NaN; expected a finite number
          Infinity | 0   | 0   | row 0: obs[0] is Infinity; expected a finite number
          0        | 2.5 | 0   | row 0: action[0] is 2.5; expected a number from -1 to 2
          """)
  void reportsInvalidValueWithColumnAndRow(
      float observation, float action, double reward, String message) {
    addStep(observation, action, reward, true, 0);
    assertThatThrownBy(() -> new ChunkValidator(SPACES).validateChunk(chunks.get(0)))
        .hasMessage(message);
  }

  @Test
  void reportsShapeMismatch() {
    addStep(0, 0, 0, true, 0);
    ChunkValidator other =
        new ChunkValidator(new Spaces(new Space.Array(List.of(3)), SPACES.action()));
    assertThatThrownBy(() -> other.validateChunk(chunks.get(0)))
        .hasMessage("column \"obs\" is float32[2], but the policy expects float32[3]");
  }

  @Test
  void throwsOnlyInputExceptionForCorruptBytes() {
    addStep(0, 0, 1, true, 0);
    byte[] valid = chunks.get(0).encode();
    RandomGenerator random = new SplittableRandom(0);
    int rejectedCount = 0;
    for (int i = 0; i < 10_000; i++) {
      byte[] bytes =
          Arrays.copyOf(
              valid, random.nextInt(4) == 0 ? random.nextInt(1, 2 * valid.length) : valid.length);
      int from = random.nextInt(bytes.length);
      Arrays.fill(
          bytes,
          from,
          Math.min(bytes.length, from + random.nextInt(1, 6)),
          (byte) random.nextInt());
      try {
        new ChunkValidator(SPACES).validateChunk(Chunk.decode(bytes));
      } catch (InputException e) {
        rejectedCount++;
      }
    }
    assertThat(rejectedCount).isGreaterThan(7000);
  }
}
