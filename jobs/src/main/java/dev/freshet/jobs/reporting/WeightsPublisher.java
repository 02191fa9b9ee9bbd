package dev.freshet.jobs.reporting;

import dev.freshet.connectors.sink.OutputRecord;
import dev.freshet.learning.Learner;
import dev.freshet.schemas.wire.Mode;
import java.util.function.Consumer;
import org.apache.flink.util.clock.Clock;

/** Decides when to publish a learner's serving policy to the weights topic. Not checkpointed. */
public final class WeightsPublisher {
  /** No actor waits for the weights of an offline run. */
  private static final long OFFLINE_INTERVAL_NANOS = 5_000_000_000L;

  /**
   * The weights are published again this long after startup. By then a job that this one superseded
   * has stopped publishing, so the latest record is this job's.
   */
  private static final long REPUBLISH_DELAY_NANOS = 5_000_000_000L;

  private final Learner learner;
  private final boolean live;
  private final Clock clock;
  private final Consumer<OutputRecord> output;
  private final long republishAtNanos;
  private long publishedVersion;
  private long publishedRevision;
  private long lastPublishNanos;

  /** Read by metric reporter threads. */
  private volatile long lastPublishMillis;

  /**
   * Creates a publisher. Call {@link #publishWeights} once before any other method.
   *
   * @param live false for offline training
   */
  public WeightsPublisher(
      Learner learner, boolean live, Clock clock, Consumer<OutputRecord> output) {
    this.learner = learner;
    this.live = live;
    this.clock = clock;
    this.output = output;
    republishAtNanos = clock.relativeTimeNanos() + REPUBLISH_DELAY_NANOS;
  }

  /** Publishes the serving policy, even if its version has not changed. */
  public void publishWeights(long nowNanos) {
    output.accept(
        new OutputRecord(
            OutputRecord.Destination.WEIGHTS,
            learner.getConfig().general().policy(),
            learner.encodePublication()));
    publishedRevision = learner.getRolloutRevision();
    publishedVersion = learner.getServingVersion();
    lastPublishNanos = nowNanos;
    lastPublishMillis = clock.absoluteTimeMillis();
  }

  /**
   * Publishes a newer version if the publish interval has elapsed or, in a live run, if training
   * has halted or {@code maxUnpublishedVersions} is reached. A change of the canary is published at
   * once. *
   *
   * @return whether it published the final weights of a learner whose training has halted
   */
  public boolean publishIfDue(long maxUnpublishedVersions, long nowNanos) {
    long unpublishedVersions = learner.getServingVersion() - publishedVersion;
    long elapsedNanos = nowNanos - lastPublishNanos;
    boolean halted = learner.getMode() != Mode.RUNNING && !learner.hasPendingUpdates();
    boolean due =
        live
            ? halted
                || unpublishedVersions >= maxUnpublishedVersions
                || elapsedNanos >= learner.getConfig().general().publishInterval().toNanos()
            : elapsedNanos >= OFFLINE_INTERVAL_NANOS;
    boolean republishDue =
        live && lastPublishNanos - republishAtNanos < 0 && nowNanos - republishAtNanos >= 0;
    boolean rolloutChanged = live && learner.getRolloutRevision() != publishedRevision;
    if ((unpublishedVersions > 0 && due) || republishDue || rolloutChanged) {
      publishWeights(nowNanos);
      return halted;
    }
    return false;
  }

  public long getPublishedVersion() {
    return publishedVersion;
  }

  /** Returns the time since the last publication. Thread-safe. */
  double getWeightsAgeSeconds() {
    return (double) (clock.absoluteTimeMillis() - lastPublishMillis) / 1000;
  }
}
