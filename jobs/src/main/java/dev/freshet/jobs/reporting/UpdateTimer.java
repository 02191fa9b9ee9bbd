package dev.freshet.jobs.reporting;

import dev.freshet.schemas.wire.Progress;

/**
 * Keeps moving averages of the two costs of an update: data time (inserting steps and sampling the
 * batch) and compute time (everything after sampling). Not checkpointed.
 */
final class UpdateTimer {
  /** The average is arithmetic for this many updates, and exponential afterwards. */
  private static final int SMOOTHING_WINDOW = 100;

  private long updateCount;
  private long insertNanosSinceUpdate;
  private double meanComputeNanos;
  private double meanDataNanos;

  /** Adds the time to process one chunk to the data time of the next update. */
  void recordInsert(long durationNanos) {
    insertNanosSinceUpdate += durationNanos;
  }

  void recordUpdate(long samplingNanos, long computeNanos) {
    double window = (double) Math.min(++updateCount, SMOOTHING_WINDOW);
    // Filling the replay buffer to replay.min_size is not a cost of the first update.
    long dataNanos = samplingNanos + (updateCount > 1 ? insertNanosSinceUpdate : 0);
    meanComputeNanos += ((double) computeNanos - meanComputeNanos) / window;
    meanDataNanos += ((double) dataNanos - meanDataNanos) / window;
    insertNanosSinceUpdate = 0;
  }

  void populateProgress(Progress progress) {
    progress.setUpdateMillis(meanComputeNanos / 1e6);
    progress.setDataMillis(meanDataNanos / 1e6);
  }
}
