package dev.freshet.runtime;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.client.admin.JoinCountsFormatter;
import dev.freshet.client.admin.OutlierFormatter;
import dev.freshet.client.admin.ProgressMetric;
import dev.freshet.client.admin.ProgressTracker;
import dev.freshet.client.admin.ReleaseFormatter;
import dev.freshet.schemas.wire.EvaluationStatus;
import dev.freshet.schemas.wire.EvaluationSummary;
import dev.freshet.schemas.wire.JoinCounts;
import dev.freshet.schemas.wire.Progress;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.TreeMap;

/**
 * The result of a run, which is also written to {@code summary.json}. Counts include the work done
 * before the run was last resumed.
 *
 * @param type how the run obtained its steps
 * @param progress the learner's last report
 * @param joinCounts the counters of the reward join; empty if the config has no {@code join}
 * @param seconds the time since the run was last started or resumed
 * @param reproduced for a {@link Type#REPRODUCTION} of a finished run, whether the two policy files
 *     are byte-identical; otherwise empty
 */
public record RunSummary(
    Type type,
    Progress progress,
    Optional<JoinCounts> joinCounts,
    double seconds,
    Optional<Boolean> reproduced) {
  /** How a run obtained its steps. */
  public enum Type {
    /** From actors. */
    ONLINE,
    /** From a recording. */
    OFFLINE,
    /** By deterministic re-execution of an online run's journal. */
    REPRODUCTION
  }

  /**
   * Returns the summary of an online job.
   *
   * @param progress the learner's last report
   * @param joinCounts the counters of the reward join, if there is one
   * @param seconds the time since the job started
   */
  public static RunSummary forOnlineRun(
      Progress progress, Optional<JoinCounts> joinCounts, double seconds) {
    return new RunSummary(Type.ONLINE, progress, joinCounts, seconds, Optional.empty());
  }

  /** Returns the policy's name. */
  public String getPolicy() {
    return progress.getPolicy();
  }

  /**
   * Returns whether the policy was confirmed to meet {@code stop.mean_return} or, without
   * evaluation, whether 10 consecutive training episodes met it. False for {@link Type#OFFLINE}.
   */
  public boolean isSolved() {
    return type != Type.OFFLINE && ProgressTracker.isSolved(progress);
  }

  /**
   * Returns the mean return of the last 10 episodes or, if solved, the mean that met the target. It
   * is empty if too few episodes have ended, and for {@link Type#OFFLINE}, whose episodes another
   * policy produced.
   */
  public OptionalDouble getMeanReturn() {
    Double meanReturn = type == Type.OFFLINE ? null : ProgressTracker.getFinalMeanReturn(progress);
    return meanReturn == null ? OptionalDouble.empty() : OptionalDouble.of(meanReturn);
  }

  /** Returns the evaluation of {@code policy.safetensors}, if it has one. */
  public Optional<EvaluationSummary> getEvaluation() {
    return Optional.ofNullable(progress.getEvaluation()).map(EvaluationStatus::getServing);
  }

  /** Returns the evaluation of {@code best.safetensors}, if there is one. */
  public Optional<EvaluationSummary> getBestEvaluation() {
    return Optional.ofNullable(progress.getEvaluation()).map(EvaluationStatus::getBest);
  }

  /** Returns the number of environment steps received, excluding duplicates and demonstrations. */
  public long getEnvSteps() {
    return ProgressTracker.countEnvSteps(progress);
  }

  /** Returns the number of learner updates. */
  public long getUpdates() {
    return progress.getUpdates();
  }

  /** Returns the learner's parameter version. */
  public long getVersion() {
    return progress.getVersion();
  }

  /** Returns the contents of {@code summary.json}. */
  public ObjectNode toJson() {

    ObjectNode json =
        JsonNodeFactory.instance
            .objectNode()
            .put("policy", getPolicy())
            .put("solved", isSolved())
            .putNull("mean_return");
    getMeanReturn().ifPresent(meanReturn -> json.put("mean_return", meanReturn));
    json.put("env_steps", getEnvSteps())
        .put("updates", getUpdates())
        .put("version", getVersion())
        .put("seconds", Math.round(seconds * 10) / 10.0);
    json.set("evaluation", ReleaseFormatter.toJson(getEvaluation().orElse(null)));
    json.set("best_evaluation", ReleaseFormatter.toJson(getBestEvaluation().orElse(null)));
    json.set("rollout", ReleaseFormatter.toJson(progress.getRollout()));
    ObjectNode countersJson = json.putObject("ledger");
    ProgressMetric.ADMISSION_COUNTERS.forEach(
        field -> field.writeToSummary(progress, countersJson));
    joinCounts.ifPresent(counts ->
        JoinCountsFormatter.FIELDS.forEach(
            (name, field) -> countersJson.putPOJO(name, field.apply(counts))));
    new TreeMap<>(progress.getMetrics()).forEach(json.putObject("metrics")::put);
    new TreeMap<>(progress.getLosses()).forEach(json.putObject("losses")::put);
    ProgressMetric.STATISTICS.forEach(field -> field.writeToSummary(progress, json));
    json.set("outliers", OutlierFormatter.toJson(progress));
    json.put("pinned", progress.getPinned()).put("device", progress.getDevice());
    return type == Type.REPRODUCTION ? json.put("reproduced", reproduced.orElse(null)) : json;
  }
}
