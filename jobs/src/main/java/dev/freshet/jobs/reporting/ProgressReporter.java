package dev.freshet.jobs.reporting;

import dev.freshet.client.Topics;
import dev.freshet.connectors.sink.OutputRecord;
import dev.freshet.jobs.checkpoint.CheckpointCommitter;
import dev.freshet.jobs.routing.AbstractDecodeOperator;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerInput;
import dev.freshet.learning.admission.AdmissionResult;
import dev.freshet.recordings.playback.SourceRecord;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.wire.Answer;
import dev.freshet.schemas.wire.Episode;
import dev.freshet.schemas.wire.Load;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Vitals;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.util.clock.Clock;

/**
 * Reports one learner's progress, runtime statistics, episodes and command responses to Kafka and
 * to Flink's metrics. It never modifies the learner, and is not checkpointed.
 */
public final class ProgressReporter {
  private static final long PROGRESS_INTERVAL_NANOS = 250_000_000;
  private static final long STATISTICS_INTERVAL_NANOS = 1_000_000_000;
  private static final int MAX_PENDING_EPISODES = 1024;

  private final String policy;
  private final Learner learner;
  private final WeightsPublisher publisher;
  private final CheckpointCommitter committer;
  private final boolean live;
  private final Clock clock;
  private final Consumer<OutputRecord> output;
  private final ActorStatsTracker actorStats;
  private final UtilizationMeter utilization;
  private final UpdateTimer updateTimer = new UpdateTimer();
  private final List<Episode> pendingEpisodes = new ArrayList<>();
  private final LearnerMetrics metrics;
  private final long startMillis;
  private long lastProgressNanos;
  private long lastVitalsNanos;
  private long lastLoadNanos;
  private boolean reportRequested;
  private double bestMeanReturn = Double.NEGATIVE_INFINITY;

  /**
   * Creates a reporter, and registers its gauges in {@code metricGroup}.
   *
   * @param live false for offline training
   */
  public ProgressReporter(
      Learner learner,
      WeightsPublisher publisher,
      CheckpointCommitter committer,
      boolean live,
      MetricGroup metricGroup,
      Clock clock,
      Consumer<OutputRecord> output) {
    policy = learner.getConfig().general().policy();
    this.learner = learner;
    this.publisher = publisher;
    this.committer = committer;
    this.live = live;
    this.clock = clock;
    this.output = output;
    startMillis = clock.absoluteTimeMillis();
    lastLoadNanos = clock.relativeTimeNanos();
    Progress initialProgress = learner.progress();
    initialProgress.setTime(startMillis);
    actorStats = new ActorStatsTracker(initialProgress.getLedger(), startMillis);
    utilization = new UtilizationMeter(clock);
    metrics = new LearnerMetrics(metricGroup, initialProgress, publisher::getWeightsAgeSeconds);
  }

  /**
   * Buffers {@code episode} until the next progress report, so that episodes share a Kafka request.
   */
  public void reportEpisode(Episode episode) {
    pendingEpisodes.add(episode);
    if (pendingEpisodes.size() == MAX_PENDING_EPISODES) {
      flushEpisodes();
    }
    // A new best mean return may satisfy stop.mean_return, which clients read from progress
    // reports.
    if (episode.getNumber() >= Config.Stop.RETURN_WINDOW_EPISODES
        && episode.getMeanReturn() > bestMeanReturn) {
      bestMeanReturn = episode.getMeanReturn();
      requestReport();
    }
  }

  /**
   * Emits the buffered episodes. Call before a checkpoint barrier, because they are not in the
   * state.
   */
  public void flushEpisodes() {
    pendingEpisodes.forEach(episode -> emitEvent(AvroCodec.EPISODE.encode(episode)));
    pendingEpisodes.clear();
  }

  /** Records the time that an update spent sampling its batch, and the time after that. */
  public void recordUpdate(long samplingNanos, long computeNanos) {
    updateTimer.recordUpdate(samplingNanos, computeNanos);
  }

  /**
   * Records a chunk of {@code recordBytes} that the learner began to process at {@code startNanos}.
   */
  public void recordChunk(Chunk chunk, AdmissionResult result, int recordBytes, long startNanos) {
    // A shadow's versions are not comparable with those of its source's chunks.
    long version = learner.getConfig().general().isShadow() ? 0 : learner.getServingVersion();
    utilization.recordChunk(chunk, result, version);
    if (live) {
      actorStats.recordChunk(chunk, recordBytes, version, clock.absoluteTimeMillis());
    }
    updateTimer.recordInsert(clock.relativeTimeNanos() - startNanos);
  }

  /**
   * Writes a dead letter if the learner has just rejected a chunk that passed validation. The
   * decoder writes those of the other invalid chunks.
   */
  public void reportViolation(LearnerInput.ChunkInput input, String topic) {
    LearnerInput.Position position = input.position();
    learner
        .findViolation(input)
        .map(reason ->
            AbstractDecodeOperator.createDeadLetter(
                new SourceRecord(
                    topic, position.partition(), position.offset(), input.chunk().encode(), 0),
                reason))
        .ifPresent(output);
  }

  public void setIdle(boolean idle) {
    utilization.setIdle(idle);
  }

  /** Makes the next {@link #reportIfDue} report, regardless of the interval. */
  public void requestReport() {
    reportRequested = true;
  }

  public boolean isReportRequested() {
    return reportRequested;
  }

  /**
   * Returns whether the timer is late. It cannot fire while backpressure occupies the mailbox
   * thread.
   */
  public boolean isReportOverdue(long nowNanos) {
    return nowNanos - lastProgressNanos >= 2 * PROGRESS_INTERVAL_NANOS;
  }

  public void reportIfDue(long nowNanos) {
    if (reportRequested || nowNanos - lastProgressNanos >= PROGRESS_INTERVAL_NANOS) {
      reportProgress(nowNanos, nowNanos - lastVitalsNanos >= STATISTICS_INTERVAL_NANOS);
    }
  }

  /**
   * Sends a full report and then {@code responses}, so that a client with a response can observe
   * its effect.
   */
  public void sendResponses(List<Answer> responses) {
    reportProgress(clock.relativeTimeNanos(), /* includeVitals= */ true);
    responses.forEach(response -> emitEvent(AvroCodec.ANSWER.encode(response)));
  }

  private void reportProgress(long nowNanos, boolean includeVitals) {
    flushEpisodes();
    Progress progress = learner.progress();
    progress.setTime(clock.absoluteTimeMillis());
    progress.setStarted(startMillis);
    progress.setPublished(publisher.getPublishedVersion());
    progress.setAwaitingCheckpoint(committer.hasHeldResponses());
    updateTimer.populateProgress(progress);
    if (includeVitals) {
      reportVitals(progress);
      lastVitalsNanos = nowNanos;
    }
    if (nowNanos - lastLoadNanos >= STATISTICS_INTERVAL_NANOS) {
      reportLoad();
      lastLoadNanos = nowNanos;
    }
    emitEvent(AvroCodec.PROGRESS.encode(progress));
    metrics.recordProgress(progress);
    lastProgressNanos = nowNanos;
    reportRequested = false;
  }

  private void reportVitals(Progress progress) {
    Vitals vitals = new Vitals();
    learner.getConfig().staleness().maxLag().ifPresent(vitals::setMaxLag);
    vitals.setSettings(learner.getOverrides());
    actorStats.populateVitals(vitals, progress.getLedger(), progress.getTime());
    committer.populateVitals(vitals);
    output.accept(
        new OutputRecord(
            OutputRecord.Destination.CREDITS,
            Topics.getVitalsKey(policy),
            AvroCodec.VITALS.encode(vitals)));
  }

  private void reportLoad() {
    Load load = utilization.getAndResetLoad();
    load.setLive(live);
    learner.getConfig().staleness().maxLag().ifPresent(load::setMaxLag);
    emitEvent(AvroCodec.LOAD.encode(load));
    metrics.recordLoad(load);
  }

  private void emitEvent(byte[] event) {
    output.accept(new OutputRecord(OutputRecord.Destination.EVENTS, policy, event));
  }
}
