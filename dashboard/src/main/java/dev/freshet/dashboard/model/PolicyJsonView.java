package dev.freshet.dashboard.model;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.client.admin.JoinCountsFormatter;
import dev.freshet.client.admin.ProgressMetric;
import dev.freshet.client.admin.ProgressTracker;
import dev.freshet.client.admin.ReleaseFormatter;
import dev.freshet.recordings.FileRecording;
import dev.freshet.schemas.wire.ActorVitals;
import dev.freshet.schemas.wire.EvaluationSummary;
import dev.freshet.schemas.wire.Mode;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Vitals;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * Builds the JSON from which the dashboard renders one policy. Its keys and status values are
 * persisted in {@code history.json}: do not change them.
 *
 * @param backlog the number of records that the learner has not processed
 */
record PolicyJsonView(
    MetricHistory history, Progress progress, Optional<Vitals> vitals, long backlog) {
  private static final long ACTOR_TIMEOUT_MILLIS = 5_000;

  /**
   * The actor name of an imported file, such as demonstrations, which is not listed as an actor.
   */
  private static final Pattern IMPORT_ID =
      Pattern.compile(FileRecording.IMPORT_ID_PREFIX + "[0-9a-f]{24}");

  private record Status(String state, String description) {}

  /**
   * Uses recent utilization while the job {@code isReporting}, and that of the entire run
   * otherwise.
   */
  ObjectNode toJson(boolean isReporting) {
    boolean ended = progress.getMode() == Mode.ENDED;
    boolean isLive = isReporting && !ended;
    UtilizationStats.Aggregate utilization =
        isLive ? history.utilization.getRecent() : history.utilization.getTotal();
    Status status =
        isLive
            ? getLiveStatus(utilization)
            : new Status(
                ended ? "finished" : "silent",
                BottleneckAnalyzer.describeCompletedRun(utilization));
    ObjectNode json =
        JsonNodeFactory.instance
            .objectNode()
            .put("name", progress.getPolicy())
            .put("state", status.state())
            .put("limit", status.description())
            .put("paused", isPaused())
            .put("pausedSeconds", (double) history.activity.getPausedMillis() / 1000)
            .put("pinned", progress.getPinned())
            .put("skipped", progress.getSkipped())
            .put("started", history.activity.getFirstStartMillis())
            .put("reported", progress.getTime())
            .put("device", progress.getDevice())
            .put("solved", ProgressTracker.isSolved(progress))
            .put(
                "meanReturn",
                ended ? ProgressTracker.getFinalMeanReturn(progress) : progress.getMeanReturn())
            .put("trainingReturn", progress.getMeanReturn())
            .put(
                "evaluationReturn",
                findEvaluation().map(EvaluationSummary::getMeanReturn).orElse(null))
            .put("envSteps", ProgressTracker.countEnvSteps(progress))
            .put("demonstrationSteps", progress.getDemonstrations())
            .put("target", progress.getTargetReturn())
            .put("episodes", progress.getEpisodes())
            .put("updates", progress.getUpdates())
            .put("seconds", history.getUptimeSeconds())
            .put("replaySize", progress.getReplaySize())
            .put("replayCapacity", progress.getReplayCapacity());
    json.set("rollout", ReleaseFormatter.toJson(progress.getRollout()));
    json.set("lags", utilization.toLagHistogramJson());
    ObjectNode counters = json.putObject("ledger");
    ProgressMetric.ALL.forEach(field -> field.writeToDashboard(progress, counters));
    history
        .aggregator
        .getJoinCounts()
        .ifPresent(counts ->
            JoinCountsFormatter.FIELDS.forEach((name, field) ->
                json.withObjectProperty("join").putPOJO(name, field.apply(counts))));
    vitals.ifPresent(present -> present.getSettings().forEach(json.putObject("overrides")::put));
    writeActors(json.putArray("actors"));
    ObjectNode seriesJson = json.putObject("curves");
    history.seriesByName.forEach((name, series) -> seriesJson.set(name, series.toJson()));
    return json;
  }

  private boolean isPaused() {
    return progress.getMode() == Mode.PAUSED || progress.getMode() == Mode.COLLECTING;
  }

  /** Returns the state "live" only if the learner receives steps and applies its updates. */
  private Status getLiveStatus(UtilizationStats.Aggregate recent) {
    String bottleneck = BottleneckAnalyzer.describeLiveRun(progress, recent, backlog);
    if (progress.getMode() != Mode.RUNNING) {
      return new Status(isPaused() ? "paused" : "stopping", bottleneck);
    }
    if (history.activity.isSkippingUpdates()) {
      return new Status(
          "failing",
          "The learner is not learning: it skips its updates, because a loss or gradient is not finite.");
    }
    boolean isBusy =
        recent.hasIdleFraction()
            && recent.getIdleFraction() < BottleneckAnalyzer.IDLE_FRACTION_THRESHOLD;
    if (!isBusy && ProgressTracker.countEnvSteps(progress) == 0) {
      return new Status("waiting", "The learner is waiting for its first steps.");
    }
    long idleMillis = history.activity.getActiveMillisSinceLastStep();
    if (!isBusy && idleMillis > ACTOR_TIMEOUT_MILLIS) {
      return new Status(
          "stalled",
          "No steps have arrived for "
              + idleMillis / 1000
              + " s. Check that the actors are running.");
    }
    return new Status("live", bottleneck);
  }

  /** Returns the evaluation of the version that actors are given, or else the latest one. */
  private Optional<EvaluationSummary> findEvaluation() {
    return Optional.ofNullable(progress.getEvaluation())
        .map(status -> status.getServing() != null ? status.getServing() : status.getLatest());
  }

  /** A pause neither marks an actor as stopped, nor clears that mark. */
  private void writeActors(ArrayNode json) {
    long maxLag = vitals.map(Vitals::getMaxLag).orElse(Long.MAX_VALUE);
    for (ActorVitals actor :
        vitals.map(Vitals::getActors).orElse(List.of()).stream()
            .filter(candidate -> !IMPORT_ID.matcher(candidate.getName()).matches())
            .sorted(Comparator.comparing(ActorVitals::getName))
            .toList()) {
      long idleMillis = Math.max(0, progress.getTime() - actor.getLastContact());
      json.addObject()
          .put("name", actor.getName())
          .put("rate", actor.getRate())
          .put("lag", actor.getLag())
          .put("silence", (double) idleMillis / 1000)
          .put(
              "mark",
              history.activity.getActiveMillisSince(actor.getLastContact()) > ACTOR_TIMEOUT_MILLIS
                  ? "stopped"
                  : actor.getLag() > maxLag ? "behind" : "");
    }
  }
}
