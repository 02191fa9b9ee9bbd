package dev.freshet.learning;

import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.Freshness;

/** One element of the input sequence that, with the config, determines a learner's state. */
public sealed interface LearnerInput {
  /** The partition and offset of a record in the transitions topic. */
  record Position(int partition, long offset) {}

  /** A chunk for this policy. {@code valid} is the result of validation. */
  record ChunkInput(Position position, Chunk chunk, boolean valid, Freshness freshness)
      implements LearnerInput {
    public ChunkInput(Position position, Chunk chunk, boolean valid) {
      this(position, chunk, valid, Freshness.LIVE);
    }
  }

  /** A record that belongs to no policy of the job. Every learner counts it. */
  record UnroutableRecord(Position position, boolean decodable) implements LearnerInput {}

  /**
   * Marks all records up to and including {@code position} as delivered. It advances the learner's
   * offsets past records that were routed to other policies.
   */
  record OffsetMarker(Position position) implements LearnerInput {}

  /**
   * Records that were deleted from the topic before they were read. Reading continues at {@code
   * next}.
   */
  record OffsetGap(Position next, long records) implements LearnerInput {}

  /** A control command. */
  record CommandInput(Command command) implements LearnerInput {}

  /** Replaces the config. Equivalent to taking a snapshot and restoring it under {@code yaml}. */
  record ConfigChange(String yaml) implements LearnerInput {}

  /**
   * An input that is deferred until {@link Learner#getUpdateAttempts} reaches {@code updates}, or
   * no update is pending.
   */
  record ScheduledInput(long updates, LearnerInput input) implements LearnerInput {}
}
