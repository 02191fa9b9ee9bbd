package dev.freshet.jobs.reporting;

import static java.util.Objects.requireNonNullElse;

import dev.freshet.client.admin.ProgressMetric;
import dev.freshet.schemas.wire.EvaluationStatus;
import dev.freshet.schemas.wire.EvaluationSummary;
import dev.freshet.schemas.wire.Load;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.RolloutStatus;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.DoubleSupplier;
import java.util.function.Function;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.MetricGroup;

/**
 * Exposes one policy's latest progress report as Flink gauges, which metric reporters read from
 * other threads.
 */
final class LearnerMetrics {
  private static final long RATE_WINDOW_MILLIS = 5_000;

  private static final Map<String, Function<RolloutStatus, Number>> ROLLOUT_GAUGES =
      Map.of(
          "rollout_stable_version", RolloutStatus::getStableVersion,
          "rollout_candidate_version", RolloutStatus::getCandidateVersion,
          "rollout_promotions", RolloutStatus::getPromotions,
          "rollout_rejections", RolloutStatus::getRejections,
          "rollout_consecutive_rejections", RolloutStatus::getConsecutiveRejections,
          "rollout_inconclusive", RolloutStatus::getInconclusive,
          "rollout_rollbacks", RolloutStatus::getRollbacks,
          "rollout_stable_mean", RolloutStatus::getStableMean,
          "rollout_candidate_mean", RolloutStatus::getCandidateMean);

  private final MetricGroup group;
  private final Set<String> registeredMetrics = new HashSet<>();
  private volatile Progress latestProgress;

  private volatile double updatesPerSecond;
  private volatile double idleFraction = 1;
  private long rateWindowStartMillis;
  private long updatesAtWindowStart;

  LearnerMetrics(
      MetricGroup operatorMetrics, Progress initialProgress, DoubleSupplier weightsAgeSeconds) {
    rateWindowStartMillis = initialProgress.getTime();
    latestProgress = initialProgress;
    updatesAtWindowStart = initialProgress.getUpdates();
    group = operatorMetrics.addGroup("freshet").addGroup("policy", initialProgress.getPolicy());
    ProgressMetric.ALL.forEach(field -> registerGauge(field.metricName(), field::getMetricValue));
    registerGauge("lag_versions", Progress::getLag);
    registerGauge("version", Progress::getVersion);
    registerGauge("updates", Progress::getUpdates);
    registerGauge("updates_per_second", p -> updatesPerSecond);
    registerGauge("waiting_share", p -> idleFraction);
    registerGauge("update_seconds", p -> p.getUpdateMillis() / 1000);
    registerGauge("data_seconds", p -> p.getDataMillis() / 1000);
    registerGauge("mean_return", p -> requireNonNullElse(p.getMeanReturn(), Double.NaN));
    registerGauge("replay_steps", Progress::getReplaySize);
    registerGauge("replay_fill", p -> (double) p.getReplaySize() / (double) p.getReplayCapacity());
    registerGauge("weights_age_seconds", p -> weightsAgeSeconds.getAsDouble());
    registerOptionalGauge(
        "evaluation_return",
        p -> Optional.ofNullable(p.getEvaluation()).map(EvaluationStatus::getLatest),
        EvaluationSummary::getMeanReturn);
    ROLLOUT_GAUGES.forEach((name, getter) ->
        registerOptionalGauge(name, p -> Optional.ofNullable(p.getRollout()), getter));
    registerNewMetrics(initialProgress);
    for (String optimizer : initialProgress.getLosses().keySet()) {
      group
          .addGroup("optimizer", optimizer)
          .<Number, Gauge<Number>>gauge(
              "loss", () -> latestProgress.getLosses().getOrDefault(optimizer, Float.NaN));
    }
  }

  /** An episode's metrics appear only when the first episode that has them ends. */
  private void registerNewMetrics(Progress progress) {
    for (String metric : progress.getMetrics().keySet()) {
      if (registeredMetrics.add(metric)) {
        group
            .addGroup("name", metric)
            .<Number, Gauge<Number>>gauge(
                "metric", () -> latestProgress.getMetrics().getOrDefault(metric, Float.NaN));
      }
    }
  }

  private void registerGauge(String name, Function<Progress, Number> value) {
    group.<Number, Gauge<Number>>gauge(name, () -> value.apply(latestProgress));
  }

  /** Registers a gauge that is NaN while its record or field is absent. */
  private <T> void registerOptionalGauge(
      String name, Function<Progress, Optional<T>> source, Function<T, Number> getter) {
    registerGauge(name, progress -> source.apply(progress).map(getter).orElse(Double.NaN));
  }

  void recordLoad(Load load) {
    idleFraction = load.getWaiting();
  }

  void recordProgress(Progress progress) {
    latestProgress = progress;
    registerNewMetrics(progress);
    long elapsedMillis = progress.getTime() - rateWindowStartMillis;
    if (elapsedMillis >= RATE_WINDOW_MILLIS) {
      updatesPerSecond =
          1000.0 * (double) (progress.getUpdates() - updatesAtWindowStart) / (double) elapsedMillis;
      rateWindowStartMillis = progress.getTime();
      updatesAtWindowStart = progress.getUpdates();
    }
  }
}
