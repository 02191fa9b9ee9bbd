package dev.freshet.schemas.chunk;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;

class ActionMaskTest {
  private static final Space ACTIONS = new Space.Discrete(3);

  private final List<Chunk> chunks = new ArrayList<>();
  private final ChunkBuilder builder =
      new ChunkBuilder(
          new Chunk.Origin("policy", "actor", "session"),
          new Spaces(new Space.Array(List.of(1)), ACTIONS),
          8,
          chunk -> chunks.add(Chunk.decode(chunk.encode())));

  private void addStep(int @Nullable [] allowed, int @Nullable [] nextAllowed, boolean terminated) {
    float[] zero = {0};
    builder.addStep(
        new ChunkBuilder.Step(zero, zero, 0, 0, zero, terminated, false)
            .withMasks(allowed, nextAllowed),
        OptionalLong.empty());
  }

  /** Formats the mask of each of the chunk's observations, including the last next observation. */
  private static List<String> formatMasks(Chunk chunk) {
    List<Optional<int[]>> masks = new ArrayList<>();
    masks.add(ActionMask.findAllowedActions(chunk, 0, ACTIONS));
    IntStream.range(0, chunk.steps())
        .forEach(step -> masks.add(ActionMask.findNextAllowedActions(chunk, step, ACTIONS)));
    return masks.stream().map(mask -> mask.map(Arrays::toString).orElse("none")).toList();
  }

  @Test
  void slicesKeepMaskOfTheirLastNextObservation() {
    addStep(new int[] {0}, null, false);
    addStep(new int[] {0, 1}, new int[] {0, 2}, false);
    addStep(new int[] {2, 0}, new int[] {1}, false);
    builder.flush();

    assertThat(chunks).hasSize(1);
    Chunk chunk = chunks.get(0);
    assertThat(formatMasks(chunk)).containsExactly("[0]", "[0, 1]", "[0, 2]", "[1]");
    assertThat(formatMasks(chunk.slice(0, 2))).containsExactly("[0]", "[0, 1]", "[0, 2]");
    assertThat(formatMasks(chunk.slice(2, 3))).containsExactly("[0, 2]", "[1]");
  }

  @Test
  void startsNewChunkWhenMaskAppearsDisappearsOrContradictsPreviousStep() {
    addStep(null, null, false);
    addStep(new int[] {0}, new int[] {1}, false);
    addStep(new int[] {0, 2}, null, false);
    addStep(null, new int[0], true);

    assertThat(chunks.stream().map(ActionMaskTest::formatMasks))
        .containsExactly(
            List.of("none", "none"),
            List.of("[0]", "[1]"),
            List.of("[0, 2]", "none"),
            List.of("none", "none"));
  }

  @Test
  void appendsNothingForInvalidMask() {
    assertThatThrownBy(() -> addStep(new int[] {0}, new int[] {3}, false))
        .isInstanceOf(InputException.class)
        .hasMessageContaining("allowed action 3");
    builder.flush();

    assertThat(chunks).isEmpty();
  }
}
