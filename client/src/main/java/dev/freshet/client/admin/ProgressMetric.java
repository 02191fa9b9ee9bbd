package dev.freshet.client.admin;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.schemas.wire.Progress;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A numeric field of {@link Progress}, with its name in each output. Every name is public or
 * persisted: do not change them.
 *
 * @param summaryKey the key in {@code summary.json} and in the status JSON
 * @param metricName the name of the Flink gauge
 * @param dashboardKey the key in the {@code ledger} object of {@code history.json}, or null if the
 *     field is not in that object
 * @param getter returns a {@code Long} or a {@code Double}, or null if the field has no value yet
 */
public record ProgressMetric(
    String summaryKey,
    String metricName,
    @Nullable String dashboardKey,
    Function<Progress, @Nullable Number> getter) {
  /** The received steps and their admission results: the summary's {@code ledger} object. */
  public static final List<ProgressMetric> ADMISSION_COUNTERS =
      List.of(
          new ProgressMetric(
              "received", "steps_received", "received", p -> p.getLedger().getReceived()),
          new ProgressMetric(
              "admitted", "steps_admitted", "admitted", p -> p.getLedger().getAdmitted()),
          new ProgressMetric("stale", "steps_stale", "stale", p -> p.getLedger().getStale()),
          new ProgressMetric(
              "duplicate", "steps_duplicate", "duplicate", p -> p.getLedger().getDuplicate()),
          new ProgressMetric(
              "invalid", "steps_invalid", "invalid", p -> p.getLedger().getInvalid()));

  /** The statistics at the top level of the summary, in output order. */
  public static final List<ProgressMetric> STATISTICS =
      List.of(
          new ProgressMetric(
              "demonstration_steps", "steps_demonstrated", null, Progress::getDemonstrations),
          new ProgressMetric(
              "intervention_steps", "steps_intervened", null, Progress::getInterventions),
          new ProgressMetric(
              "intervention_rate", "intervention_rate", null, Progress::getInterventionRate),
          new ProgressMetric("expired_steps", "steps_expired", "expired", Progress::getExpired),
          new ProgressMetric(
              "overflowed_steps", "steps_overflowed", "overflowed", Progress::getOverflowed),
          new ProgressMetric("purged_steps", "steps_purged", null, Progress::getPurged),
          new ProgressMetric(
              "missing_steps", "steps_missing", "missing", p -> p.getLedger().getMissing()),
          new ProgressMetric(
              "undecodable_records",
              "records_undecodable",
              "undecodable",
              p -> p.getLedger().getUndecodable()),
          new ProgressMetric(
              "unknown_policy_records",
              "records_unknown_policy",
              "unknownPolicy",
              p -> p.getLedger().getUnknownPolicy()),
          new ProgressMetric("lost_records", "records_lost", "lost", p -> p.getLedger().getLost()),
          new ProgressMetric("skipped_updates", "updates_skipped", null, Progress::getSkipped),
          new ProgressMetric(
              "validation_loss", "validation_loss", null, Progress::getValidationLoss),
          new ProgressMetric("episodes", "episodes", null, Progress::getEpisodes));

  /** {@link #ADMISSION_COUNTERS} followed by {@link #STATISTICS}. */
  public static final List<ProgressMetric> ALL =
      Stream.concat(ADMISSION_COUNTERS.stream(), STATISTICS.stream()).toList();

  /** Returns the value for a gauge, which is NaN if the field has no value yet. */
  public Number getMetricValue(Progress progress) {
    Number value = getter.apply(progress);
    return value == null ? Double.valueOf(Double.NaN) : value;
  }

  /** Adds the value to {@code json} under {@link #summaryKey}. */
  public void writeToSummary(Progress progress, ObjectNode json) {
    writeJsonValue(progress, json, summaryKey);
  }

  /** Adds the value to {@code json} under {@link #dashboardKey}, if the field has one. */
  public void writeToDashboard(Progress progress, ObjectNode json) {
    if (dashboardKey != null) {
      writeJsonValue(progress, json, dashboardKey);
    }
  }

  private void writeJsonValue(Progress progress, ObjectNode json, String key) {
    switch (getter.apply(progress)) {
      case null -> json.putNull(key);
      case Long count -> json.put(key, count);
      case Number value -> json.put(key, value.doubleValue());
    }
  }
}
