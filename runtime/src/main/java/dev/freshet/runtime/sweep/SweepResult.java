package dev.freshet.runtime.sweep;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.policy.estimation.SampleMoments;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.sweep.SweepState.Status;
import dev.freshet.runtime.sweep.SweepState.TrialState;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.stream.Collectors;

/**
 * The results of a sweep's trials, and the ranking of its settings.
 *
 * @param directory the sweep's directory
 * @param trials in the order of the grid
 */
public record SweepResult(RunDirectory directory, List<TrialResult> trials) {
  private static final ObjectMapper JSON = new ObjectMapper();

  /** The values of {@code summary.json} by which settings can be ranked, in order of preference. */
  public enum Metric {
    /** The final policy's mean return over greedy episodes. */
    EVALUATION_RETURN("/evaluation/mean_return", 1),
    /** The mean return of the last training episodes. */
    TRAINING_RETURN("/mean_return", 1),
    /** The loss on held-out steps, of which less is better. */
    VALIDATION_LOSS("/validation_loss", -1);

    private final String pointer;
    private final int sign;

    Metric(String pointer, int sign) {
      this.pointer = pointer;
      this.sign = sign;
    }

    /** Returns the name in the JSON result, such as {@code evaluation_return}. */
    public String getKey() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  /**
   * The result of one trial.
   *
   * @param summary its {@code summary.json}, if it has one
   */
  public record TrialResult(TrialState state, Optional<JsonNode> summary) {
    private Optional<Double> findScore(Metric metric) {
      return summary
          .map(json -> json.at(metric.pointer))
          .filter(JsonNode::isNumber)
          .map(JsonNode::asDouble);
    }
  }

  /**
   * The trials of one setting.
   *
   * @param overrides the value of each key of the grid
   * @param scores the metric of each trial that has one
   */
  public record SettingResult(
      ObjectNode overrides, List<TrialResult> trials, SampleMoments scores) {
    /** Returns the mean of the scores, if there is any. */
    public OptionalDouble getMean() {
      return scores.getCount() == 0 ? OptionalDouble.empty() : OptionalDouble.of(scores.getMean());
    }

    /** Returns the sample standard deviation of the scores, if there are two or more. */
    public OptionalDouble getStandardDeviation() {
      return scores.getCount() < 2
          ? OptionalDouble.empty()
          : OptionalDouble.of(
              Math.sqrt(scores.getSumOfSquares() / (double) (scores.getCount() - 1)));
    }

    /** Returns the mean number of environment steps of the trials. */
    public long getMeanEnvSteps() {
      return trials.stream()
              .flatMap(trial -> trial.summary().stream())
              .mapToLong(summary -> summary.path("env_steps").asLong())
              .sum()
          / trials.size();
    }

    /**
     * Returns {@code FINISHED} if every trial has, and otherwise the status of one that has not.
     */
    public Status getStatus() {
      return trials.stream()
          .map(trial -> trial.state().status())
          .filter(status -> status != Status.FINISHED)
          .max(Comparator.naturalOrder())
          .orElse(Status.FINISHED);
    }
  }

  /** Reads the summaries of the trials of {@code state}. */
  public static SweepResult read(RunDirectory directory, SweepState state) {
    return new SweepResult(
        directory,
        state.trials().stream()
            .map(trial ->
                new TrialResult(trial, directory.getTrialDirectory(trial.name()).readSummary()))
            .toList());
  }

  /** Returns the first metric that any trial has. */
  public Optional<Metric> findMetric() {
    return Arrays.stream(Metric.values())
        .filter(metric -> trials.stream().anyMatch(trial -> trial.findScore(metric).isPresent()))
        .findFirst();
  }

  /**
   * Returns the settings, best first. Those that have finished with a score for every seed precede
   * the others, because a score after fewer steps, or without a failed seed, is not comparable.
   */
  public List<SettingResult> rankSettings() {
    Optional<Metric> metric = findMetric();
    int sign = metric.map(present -> present.sign).orElse(1);
    return trials.stream()
        .collect(
            Collectors.groupingBy(
                trial -> trial.state().overrides(), LinkedHashMap::new, Collectors.toList()))
        .entrySet()
        .stream()
        .map(setting -> {
          SampleMoments scores = new SampleMoments();
          setting
              .getValue()
              .forEach(trial -> metric.flatMap(trial::findScore).ifPresent(scores::addSample));
          return new SettingResult(setting.getKey(), setting.getValue(), scores);
        })
        .sorted(
            Comparator.<SettingResult, Boolean>comparing(
                    setting -> setting.getStatus() == Status.FINISHED)
                .thenComparingInt(setting -> setting.trials().getFirst().state().round())
                .thenComparing(setting -> setting.scores().getCount() == setting.trials().size())
                .thenComparingDouble(setting -> sign * setting.scores().getMean())
                .reversed())
        .toList();
  }

  /** Returns the number of trials that have {@code status}. */
  public long countTrials(Status status) {
    return trials.stream().filter(trial -> trial.state().status() == status).count();
  }

  /** Returns what {@code freshet sweep --json} prints. */
  public ObjectNode toJson() {
    ObjectNode json =
        JSON.createObjectNode()
            .put("complete", countTrials(Status.PENDING) + countTrials(Status.FAILED) == 0)
            .put("metric", findMetric().map(Metric::getKey).orElse(null));
    ArrayNode settingsJson = json.putArray("settings");
    for (SettingResult setting : rankSettings()) {
      ObjectNode settingJson =
          settingsJson
              .addObject()
              .<ObjectNode>set("overrides", setting.overrides())
              .put("seeds", setting.scores().getCount())
              .put("env_steps", setting.getMeanEnvSteps())
              .putNull("mean")
              .putNull("std")
              .set("status", JSON.valueToTree(setting.getStatus()));
      setting.getMean().ifPresent(mean -> settingJson.put("mean", mean));
      setting.getStandardDeviation().ifPresent(deviation -> settingJson.put("std", deviation));
    }
    ArrayNode trialsJson = json.putArray("trials");
    for (TrialResult trial : trials) {
      trialsJson.add(
          JSON.<ObjectNode>valueToTree(trial.state())
              .put("directory", directory.getTrialDirectory(trial.state().name()).toString())
              .<ObjectNode>set("summary", trial.summary().orElse(null)));
    }
    return json;
  }
}
