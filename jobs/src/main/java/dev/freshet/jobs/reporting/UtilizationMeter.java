package dev.freshet.jobs.reporting;

import dev.freshet.learning.admission.AdmissionResult;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.wire.Load;
import java.util.Arrays;
import java.util.List;
import org.apache.flink.util.clock.Clock;

/**
 * Measures the learner's idle fraction, and histograms of policy lag with power-of-two buckets. Not
 * checkpointed.
 */
final class UtilizationMeter {
  private final long[] admittedLagHistogram = new long[Long.SIZE];
  private final long[] staleLagHistogram = new long[Long.SIZE];
  private final Clock clock;
  private long intervalStartNanos;
  private long lastChangeNanos;
  private long idleNanos;
  private boolean idle = true;

  UtilizationMeter(Clock clock) {
    this.clock = clock;
    intervalStartNanos = clock.relativeTimeNanos();
    lastChangeNanos = intervalStartNanos;
  }

  void setIdle(boolean isIdle) {
    if (isIdle != idle) {
      accumulateIdleTime(clock.relativeTimeNanos());
      idle = isIdle;
    }
  }

  private void accumulateIdleTime(long nowNanos) {
    idleNanos += idle ? nowNanos - lastChangeNanos : 0;
    lastChangeNanos = nowNanos;
  }

  void recordChunk(Chunk chunk, AdmissionResult admissionResult, long version) {
    if (chunk.version().isPresent()
        && (admissionResult == AdmissionResult.ADMITTED
            || admissionResult == AdmissionResult.STALE)) {
      int bucket = Long.SIZE - Long.numberOfLeadingZeros(Math.max(0, chunk.getPolicyLag(version)));
      (admissionResult == AdmissionResult.STALE ? staleLagHistogram : admittedLagHistogram)
              [bucket] +=
          chunk.steps();
    }
  }

  /** Returns the measurements since the previous call, and resets them. */
  Load getAndResetLoad() {
    accumulateIdleTime(clock.relativeTimeNanos());
    Load load = new Load();
    load.setWaiting(
        (double) idleNanos / (double) Math.max(1, lastChangeNanos - intervalStartNanos));
    load.setAdmitted(drainHistogram(admittedLagHistogram));
    load.setStale(drainHistogram(staleLagHistogram));
    intervalStartNanos = lastChangeNanos;
    idleNanos = 0;
    return load;
  }

  private static List<Long> drainHistogram(long[] histogram) {
    int bucketCount = histogram.length;
    while (bucketCount > 0 && histogram[bucketCount - 1] == 0) {
      bucketCount--;
    }
    List<Long> buckets = Arrays.stream(histogram, 0, bucketCount).boxed().toList();
    Arrays.fill(histogram, 0);
    return buckets;
  }
}
