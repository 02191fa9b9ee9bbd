package dev.freshet.jobs.flowcontrol;

import dev.freshet.schemas.chunk.Chunk;
import java.util.Map;

/**
 * Computes the credit limit of each actor group: the cumulative number of steps that it may
 * produce. Implementations hold no checkpointed state.
 */
interface FlowControlStrategy {
  /**
   * Records that the learner has processed {@code processedSteps} steps of {@code group}, up to and
   * including {@code chunk}.
   */
  void recordChunk(String group, long processedSteps, Chunk chunk, long nowNanos);

  /** Records the duration of one learner update. */
  default void recordUpdate(long durationNanos) {}

  /** Returns whether limits should be published now rather than at the next timer firing. */
  boolean requiresFlush(long publishedVersion);

  /**
   * Returns the limits to publish, by actor group.
   *
   * @param heartbeat whether to include the limits that have not changed since the previous call
   * @param idle whether the learner has been idle for at least one heartbeat interval
   */
  Map<String, Long> computeStepLimits(
      long publishedVersion, boolean heartbeat, boolean idle, long nowNanos);

  /** Returns the number of unpublished versions at which the weights must be published. */
  long getMaxUnpublishedVersions();
}
