package dev.freshet.learning.diagnostics;

import static java.util.Objects.requireNonNull;

import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Trains the same small learner on the CPU backend and on other devices, and compares the two. */
public final class BackendComparison {
  private static final double WEIGHT_TOLERANCE = 1e-5;
  private static final double LOSS_TOLERANCE = 1e-3;
  private static final int STEP_COUNT = 30;
  private static final String BASE_CONFIG =
      """
      policy: comparison
      device: cpu
      threads: 1
      observation: {shape: [3]}
      action: {discrete: 3}
      algorithm: {batch_size: 8, network: {hidden: [8, 8]}}
      replay: {capacity: 100, min_size: 10, samples_per_insert: 2}
      staleness: {max_lag: 100}
      """;

  private BackendComparison() {}

  /** Returns a config for each built-in algorithm and one with convolutions, keyed by name. */
  static Map<String, LearnerConfig> createConfigs() {
    return new TreeMap<>(
        Map.of(
            "alphazero",
            createConfig(
                "alphazero",
                "observation={board: {shape: [3]}, legal: {shape: [2], dtype: uint8}}",
                "action={move: {discrete: 2}, probabilities: {low: [0, 0], high: [1, 1]}}"),
            "bandit",
            createConfig("bandit"),
            "bc",
            createConfig("bc"),
            "dqn",
            createConfig("dqn"),
            "dqn-images",
            createConfig(
                "dqn",
                "observation={shape: [9, 7, 3], dtype: uint8}",
                "algorithm.network.encoder={channels: [8, 8], features: 4}"),
            "impala",
            createConfig("impala"),
            "iql",
            createConfig("iql", "action={low: [0, -2], high: [5, 1]}"),
            "ppo",
            createConfig("ppo", "algorithm.epochs=2", "algorithm.minibatch_size=5"),
            "r2d2",
            createConfig(
                "r2d2",
                "algorithm.network.memory=4",
                "algorithm.sequence_length=4",
                "algorithm.burn_in=2",
                "algorithm.n_step=2"),
            "sac",
            createConfig("sac", "action={low: [0, -2], high: [5, 1]}")));
  }

  private static LearnerConfig createConfig(String algorithm, String... overrides) {
    return LearnerConfig.parse(
        BASE_CONFIG,
        Stream.concat(Stream.of("algorithm.name=" + algorithm), Stream.of(overrides))
            .toArray(String[]::new));
  }

  /**
   * Trains {@code config} as it is, and again with {@code overrides}, and returns the differences.
   */
  static List<String> compareTraining(LearnerConfig config, String... overrides) {
    try (Learner expected = new Learner(config);
        Learner actual = new Learner(LearnerConfig.parse(config.yaml(), overrides))) {
      List<LearnerInput> inputs = SyntheticInputs.generateInputs(config, STEP_COUNT);
      for (Learner learner : List.of(expected, actual)) {
        inputs.forEach(learner::processInput);
        while (learner.hasPendingUpdates()) {
          learner.runUpdate();
        }
      }
      return findDifferences(actual, expected);
    }
  }

  /**
   * Describes each weight tensor and loss of {@code actual} that differs from that of {@code
   * expected} by more than rounding error. Learners that made no update do not count as equal.
   */
  public static List<String> findDifferences(Learner actual, Learner expected) {
    List<String> differences = new ArrayList<>();
    if (expected.getVersion() == 0) {
      differences.add("the reference learner made no update");
    }
    if (actual.getVersion() != expected.getVersion()) {
      differences.add(
          "the version is " + actual.getVersion() + ", expected " + expected.getVersion());
    }
    var actualTensors = actual.exportPolicy().tensors();
    expected
        .exportPolicy()
        .tensors()
        .forEach((name, tensor) -> {
          float[] actualValues = requireNonNull(actualTensors.get(name), name).values();
          float[] expectedValues = tensor.values();
          for (int i = 0; i < expectedValues.length; i++) {
            if (!compareValue(
                name + "[" + i + "]",
                actualValues[i],
                expectedValues[i],
                WEIGHT_TOLERANCE,
                differences)) {
              break;
            }
          }
        });
    Map<String, Float> actualLosses = actual.progress().getLosses();
    expected
        .progress()
        .getLosses()
        .forEach((name, loss) ->
            compareValue(
                "loss " + name,
                actualLosses.getOrDefault(name, Float.NaN),
                loss,
                LOSS_TOLERANCE,
                differences));
    return differences;
  }

  /** Returns whether the values agree, and otherwise adds a difference. NaN agrees with nothing. */
  private static boolean compareValue(
      String name, double actual, double expected, double tolerance, List<String> differences) {
    boolean agrees = Math.abs(actual - expected) <= tolerance;
    if (!agrees) {
      differences.add(
          name
              + " is "
              + (float) actual
              + ", expected "
              + (float) expected
              + " within "
              + tolerance);
    }
    return agrees;
  }
}
