package dev.freshet.dashboard.model;

import dev.freshet.client.admin.EventAggregator;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.schemas.chunk.EpisodeInfo;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Episode;
import dev.freshet.schemas.wire.EvaluationStatus;
import dev.freshet.schemas.wire.Progress;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.ToLongFunction;

/** The time series derived from all events of one policy. Its memory use is bounded. */
final class MetricHistory {
  private static final long SAMPLE_INTERVAL_MILLIS = 500;

  final Map<String, DownsampledSeries> seriesByName = new TreeMap<>();
  final UtilizationStats utilization = new UtilizationStats();
  final ActivityTracker activity = new ActivityTracker();
  final EventAggregator aggregator = new EventAggregator();
  private final Consumer<MetricSample> listener;

  /** The progress report from which metrics were last sampled. */
  private Progress lastSampled = new Progress();

  /** The position of the latest progress report. */
  private MetricSample.RunPosition reportedPosition = new MetricSample.RunPosition(0, 0, 0, 0);

  private double uptimeSeconds;

  MetricHistory(Consumer<MetricSample> listener) {
    this.listener = listener;
  }

  /** Returns the learner's uptime, summed over all execution attempts. */
  double getUptimeSeconds() {
    return uptimeSeconds;
  }

  /** Applies one event, and returns whether it was a progress report. */
  boolean applyEvent(StoredRecord event) {
    byte[] bytes = event.value();
    if (AvroCodec.EPISODE.canDecode(bytes)) {
      recordEpisode(AvroCodec.EPISODE.decode(bytes), event.timestamp());
      return false;
    }
    if (AvroCodec.LOAD.canDecode(bytes)) {
      utilization.addReport(AvroCodec.LOAD.decode(bytes));
      return false;
    }
    Optional<Progress> previous = aggregator.getLatestProgress();
    Optional<Progress> report = aggregator.applyEvent(bytes);
    report.ifPresent(current -> recordProgress(previous, current));
    return report.isPresent();
  }

  private void recordEpisode(Episode episode, long millis) {
    if (aggregator.getLatestProgress().isPresent()) {
      uptimeSeconds =
          Math.max(
              uptimeSeconds,
              reportedPosition.seconds() + (double) (millis - reportedPosition.millis()) / 1000);
    }
    MetricSample.RunPosition position =
        new MetricSample.RunPosition(
            episode.getReceived(), reportedPosition.updates(), uptimeSeconds, millis);
    recordSample(MetricSample.EPISODE_RETURN, position, episode.getReward());
    recordSample(MetricSample.MEAN_RETURN, position, episode.getMeanReturn());
  }

  private void recordProgress(Optional<Progress> previous, Progress current) {
    activity.recordProgress(previous, current);
    utilization.recordMode(current.getMode());
    boolean isSameAttempt =
        previous.filter(last -> last.getStarted() == current.getStarted()).isPresent();
    if (isSameAttempt) {
      uptimeSeconds =
          Math.max(
              uptimeSeconds,
              reportedPosition.seconds()
                  + (double) (current.getTime() - reportedPosition.millis()) / 1000);
    }
    reportedPosition =
        new MetricSample.RunPosition(
            current.getLedger().getReceived(),
            current.getUpdates(),
            uptimeSeconds,
            current.getTime());

    EvaluationStatus evaluation = current.getEvaluation();
    long previousCount =
        previous.map(Progress::getEvaluation).map(EvaluationStatus::getCount).orElse(0L);
    if (isSameAttempt && evaluation != null && evaluation.getCount() > previousCount) {
      recordSample(
          MetricSample.EVALUATION_RETURN, reportedPosition, evaluation.getLatest().getMeanReturn());
      Optional.ofNullable(evaluation.getLatest().getSuccessRate())
          .ifPresent(
              rate -> recordSample(MetricSample.EVALUATION_SUCCESS_RATE, reportedPosition, rate));
    }
    if (!isSameAttempt) {
      seriesByName.values().forEach(series -> series.truncateAfter(reportedPosition));
      utilization.clearRecent();
      lastSampled = current;
    } else if (current.getTime() - lastSampled.getTime() >= SAMPLE_INTERVAL_MILLIS) {
      sampleMetrics(current);
      lastSampled = current;
    }
  }

  private void sampleMetrics(Progress current) {
    double stepsPerSecond =
        computeRate(
            current, progress -> progress.getLedger().getReceived() - progress.getDemonstrations());
    recordSample(MetricSample.STEP_RATE, reportedPosition, stepsPerSecond);
    recordSample(
        MetricSample.UPDATE_RATE, reportedPosition, computeRate(current, Progress::getUpdates));
    if (stepsPerSecond > 0) {
      recordSample(
          MetricSample.REPLAY_FILL,
          reportedPosition,
          (double) current.getReplaySize() / (double) current.getReplayCapacity());
      recordSample(MetricSample.POLICY_LAG, reportedPosition, (double) current.getLag());
      aggregator
          .getJoinCounts()
          .ifPresent(counts ->
              recordSample(MetricSample.MEAN_REWARD, reportedPosition, counts.getMeanReward()));
      if (current.getRollout() != null) {
        recordSample(
            MetricSample.STABLE_VERSION,
            reportedPosition,
            (double) current.getRollout().getStableVersion());
      }
      if (current.getInterventions() > 0) {
        recordSample(
            MetricSample.INTERVENTION_RATE, reportedPosition, current.getInterventionRate());
      }
    }
    current.getMetrics().forEach((name, value) -> sampleNamedMetric(current, name, value));
    if (current.getUpdates() > lastSampled.getUpdates()) {
      current
          .getLosses()
          .forEach((name, loss) ->
              recordSample(MetricSample.LOSS_PREFIX + name, reportedPosition, loss));
      Optional.ofNullable(current.getValidationLoss())
          .ifPresent(loss -> recordSample(MetricSample.VALIDATION_LOSS, reportedPosition, loss));
    }
  }

  /** Records an episode metric if an episode has ended, and any other if an update has run. */
  private void sampleNamedMetric(Progress current, String name, float value) {
    boolean isLength = name.equals(EpisodeInfo.LENGTH_METRIC);
    if (isLength || name.startsWith(EpisodeInfo.PREFIX)) {
      if (current.getEpisodes() > lastSampled.getEpisodes()) {
        recordSample(isLength ? MetricSample.EPISODE_LENGTH : name, reportedPosition, value);
      }
    } else if (current.getUpdates() > lastSampled.getUpdates()) {
      recordSample(MetricSample.LEARNER_METRIC_PREFIX + name, reportedPosition, value);
    }
  }

  private double computeRate(Progress current, ToLongFunction<Progress> counter) {
    return 1000.0
        * (double) (counter.applyAsLong(current) - counter.applyAsLong(lastSampled))
        / (double) (current.getTime() - lastSampled.getTime());
  }

  private void recordSample(String name, MetricSample.RunPosition position, double value) {
    MetricSample sample = new MetricSample(name, position, value);
    seriesByName.computeIfAbsent(name, _ -> new DownsampledSeries()).addSample(sample);
    listener.accept(sample);
  }
}
