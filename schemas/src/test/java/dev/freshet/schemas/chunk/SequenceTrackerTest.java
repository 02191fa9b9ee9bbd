package dev.freshet.schemas.chunk;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.schemas.chunk.SequenceTracker.Outcome;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;

class SequenceTrackerTest {
  private final SequenceTracker tracker = new SequenceTracker(0);

  private static Chunk createChunk(long sequence, int stepCount) {
    return new Chunk(
        new Chunk.Origin("p", "a", "s"),
        sequence,
        0,
        Optional.empty(),
        OptionalLong.empty(),
        stepCount,
        Chunk.Ending.CONTINUES,
        Map.of());
  }

  @Test
  void acceptsLateChunkOnceAndReducesMissingCount() {
    assertThat(tracker.classifyChunk(createChunk(5, 2), true)).isEqualTo(Outcome.NEW);
    assertThat(tracker.getMissingCount()).isEqualTo(5);

    assertThat(tracker.classifyChunk(createChunk(1, 3), true)).isEqualTo(Outcome.NEW);
    assertThat(tracker.classifyChunk(createChunk(3, 2), true)).isEqualTo(Outcome.DUPLICATE);
    assertThat(tracker.getMissingCount()).isEqualTo(2);
  }

  @Test
  void acceptsValidCopyOfInvalidChunk() {
    Chunk chunk = createChunk(0, 4);

    assertThat(tracker.classifyChunk(chunk, false)).isEqualTo(Outcome.INVALID);
    assertThat(tracker.getMissingCount()).isZero();
    assertThat(tracker.classifyChunk(chunk, true)).isEqualTo(Outcome.NEW);
    assertThat(tracker.classifyChunk(chunk, true)).isEqualTo(Outcome.DUPLICATE);
  }
}
