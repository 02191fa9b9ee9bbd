package dev.freshet.learning.algorithms;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.compute.BackendType;
import dev.freshet.learning.compute.Metric;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.schemas.state.Snapshot;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Compares each metric with a direct computation. The networks are linear, and the batch is one
 * sequence whose last row holds only its final observation.
 */
class TrainingMetricsTest {
  private static final int STEP_COUNT = 4;
  private static final float[] OBSERVATIONS = {0.5f, -1, 2, 0.25f, -0.75f};
  private static final float[] ACTIONS = {0, 1, 1, 0, 0};
  private static final float[] REWARDS = {1, -2, 0.5f, 3, 0};
  private static final float[] DISCOUNTS = {0.9f, 0.9f, 0.9f, 0.9f, 0};
  private static final float[] LOSS_MASK = {1, 1, 1, 1, 0};
  private static final float[] BEHAVIOR_LOG_PROBS = {-0.3f, -0.7f, -1.5f, -0.6f, 0};
  private static final float[] NOISE = {0.3f, -1, 0.1f, 0.8f, -0.4f};
  private static final String DISCRETE = "action={discrete: 2}";
  private static final String CONTINUOUS = "action={low: [-1], high: [1]}";
  private static final String FROZEN = "algorithm.learning_rate=0";

  /** An agent and its parameters before any update. */
  private static final class Fixture implements AutoCloseable {
    final Trainer trainer;
    private final Agent agent;
    private final Snapshot initialState = new Snapshot();

    Fixture(BackendType backendType, String algorithm, String... overrides) {
      Stream<String> common =
          Stream.of(
              "observation={shape: [1]}",
              "algorithm.batch_size=" + STEP_COUNT,
              "algorithm.network.hidden=[]",
              "algorithm.network.orthogonal_init=true");
      Algorithm settings =
          InputFixtures.createConfig(
                  algorithm, Stream.concat(common, Stream.of(overrides)).toArray(String[]::new))
              .algorithm();
      trainer = new Trainer(backendType.createBackend(1), 0);
      agent = settings.build(trainer);
      trainer.setLearningRate(settings.common().schedule().peakRate());
      trainer.saveState(initialState);
    }

    /** Returns output {@code index} of the initial linear network for {@code inputs}. */
    double computeOutput(String network, int index, double... inputs) {
      List<float[]> vector = new ArrayList<>();
      initialState.readSection(
          "parameters/" + network, 1, in -> vector.add(Snapshot.readFloats(in)));
      float[] weights = vector.getFirst();
      int outputCount = weights.length / (inputs.length + 1);
      double output = weights[outputCount * inputs.length + index];
      for (int i = 0; i < inputs.length; i++) {
        output += weights[index * inputs.length + i] * inputs[i];
      }
      return output;
    }

    double computeValue(int row) {
      return computeOutput("critic", 0, OBSERVATIONS[row]);
    }

    double computeLogProb(String network, int row, int action) {
      return computeOutput(network, action, OBSERVATIONS[row])
          - Math.log(
              Math.exp(computeOutput(network, 0, OBSERVATIONS[row]))
                  + Math.exp(computeOutput(network, 1, OBSERVATIONS[row])));
    }

    double computeRatio(int row) {
      return Math.exp(computeLogProb("actor", row, (int) ACTIONS[row]) - BEHAVIOR_LOG_PROBS[row]);
    }

    double computeTdError(int row, double nextValue) {
      return REWARDS[row] + DISCOUNTS[row] * nextValue - computeValue(row);
    }

    NDArray createColumn(float... values) {
      return trainer.constant(values).reshape(OBSERVATIONS.length, -1);
    }

    Map<String, Float> runUpdate(long version) {
      return runUpdate(version, ACTIONS);
    }

    Map<String, Float> runUpdate(long version, float[] actions) {
      Observations observations = new Observations(List.of(createColumn(OBSERVATIONS)));
      Batch batch =
          new Batch(
              version,
              observations,
              createColumn(actions),
              Optional.empty(),
              createColumn(LOSS_MASK),
              createColumn(REWARDS),
              createColumn(DISCOUNTS),
              observations,
              createColumn(1, 1, 1, 1, 1),
              Optional.empty(),
              Optional.empty(),
              List.of(createColumn(NOISE), createColumn(NOISE)),
              new SplittableRandom(0),
              Optional.of(
                  new Batch.SequenceTensors(
                      createColumn(LOSS_MASK),
                      createColumn(BEHAVIOR_LOG_PROBS),
                      createColumn(0, 1, 2, 3, 4),
                      OBSERVATIONS.length,
                      IntStream.range(0, STEP_COUNT).toArray())));
      assertThat(trainer.runUpdate(() -> agent.update(batch)))
          .isEqualTo(Trainer.UpdateResult.APPLIED);
      return trainer.getMetrics();
    }

    @Override
    public void close() {
      trainer.close();
    }
  }

  private static double averageSteps(IntToDoubleFunction value) {
    return IntStream.range(0, STEP_COUNT).mapToDouble(value).average().orElseThrow();
  }

  private static double averageRows(IntToDoubleFunction value) {
    return IntStream.range(0, OBSERVATIONS.length).mapToDouble(value).average().orElseThrow();
  }

  private static double computeVariance(IntToDoubleFunction value) {
    double mean = averageSteps(value);
    return averageSteps(row -> Math.pow(value.applyAsDouble(row) - mean, 2));
  }

  private static void assertMetric(Map<String, Float> metrics, String name, double expected) {
    assertThat(metrics).containsKey(name);
    assertThat(metrics.get(name).doubleValue()).as(name).isCloseTo(expected, within(1e-4));
  }

  /** {@code errors} are the value targets minus the values. */
  private static void assertActorCriticMetrics(
      Fixture fixture, Map<String, Float> metrics, double[] errors) {
    assertMetric(metrics, "value_loss", averageSteps(row -> errors[row] * errors[row]));
    assertMetric(
        metrics,
        "explained_variance",
        1
            - computeVariance(row -> errors[row])
                / computeVariance(row -> errors[row] + fixture.computeValue(row)));
    assertMetric(
        metrics,
        "approx_kl",
        averageSteps(row -> fixture.computeRatio(row) - 1 - Math.log(fixture.computeRatio(row))));
    assertMetric(
        metrics, "drift", averageSteps(row -> Math.abs(Math.log(fixture.computeRatio(row)))));
    assertMetric(
        metrics,
        "entropy",
        averageSteps(row ->
            IntStream.range(0, 2)
                .mapToDouble(action -> fixture.computeLogProb("actor", row, action))
                .map(logProb -> -Math.exp(logProb) * logProb)
                .sum()));
  }

  @ParameterizedTest
  @EnumSource(names = {"CPU", "TORCH"})
  void ppoReportsItsLatestUpdate(BackendType backendType) {
    try (Fixture fixture =
        new Fixture(
            backendType,
            "ppo",
            DISCRETE,
            FROZEN,
            "algorithm.minibatch_size=2",
            "algorithm.normalize_rewards=false",
            "algorithm.clip=0.9",
            "algorithm.clip_schedule={updates: 10, floor: 0.1}")) {
      assertMetric(fixture.runUpdate(0), "clip_range", 0.9);
      assertMetric(fixture.runUpdate(99), "clip_range", 0.1);
      Map<String, Float> metrics = fixture.runUpdate(8);

      double clipRange = 0.9 - 0.8 * 0.8;
      double[] advantages = new double[STEP_COUNT + 1];
      for (int row = STEP_COUNT - 1; row >= 0; row--) {
        advantages[row] =
            fixture.computeTdError(row, fixture.computeValue(row + 1))
                + 0.95 * DISCOUNTS[row] * advantages[row + 1];
      }
      double mean = averageSteps(row -> advantages[row]);
      double deviation = Math.sqrt(computeVariance(row -> advantages[row]));
      assertActorCriticMetrics(fixture, metrics, advantages);
      assertMetric(metrics, "clip_range", clipRange);
      assertMetric(metrics, "epochs", 2);
      double clipFraction =
          averageSteps(row -> Math.abs(fixture.computeRatio(row) - 1) > clipRange ? 1 : 0);
      assertThat(clipFraction).isStrictlyBetween(0.0, 1.0);
      assertMetric(metrics, "clip_fraction", clipFraction);
      assertMetric(
          metrics,
          "policy_loss",
          -averageSteps(row -> {
            double advantage = (advantages[row] - mean) / deviation;
            double ratio = fixture.computeRatio(row);
            return Math.min(
                ratio * advantage, Math.clamp(ratio, 1 - clipRange, 1 + clipRange) * advantage);
          }));
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"CPU", "TORCH"})
  void ppoStopsAboveOneAndAHalfTimesTargetKl(BackendType backendType) {
    double divergence;
    try (Fixture fixture = new Fixture(backendType, "ppo", DISCRETE, FROZEN)) {
      divergence = fixture.runUpdate(0).get("approx_kl");
    }
    for (double multiple : List.of(1.4, 1.6)) {
      try (Fixture fixture =
          new Fixture(
              backendType,
              "ppo",
              DISCRETE,
              FROZEN,
              "algorithm.epochs=5",
              "algorithm.target_kl=" + divergence / multiple)) {
        Map<String, Float> metrics = fixture.runUpdate(0);

        // An epoch is one minibatch, and the first is never skipped.
        assertMetric(metrics, "epochs", multiple < 1.5 ? 5 : 2);
        assertMetric(metrics, "approx_kl", divergence);
        Snapshot state = new Snapshot();
        fixture.trainer.saveState(state);
        state.readSection(
            "optimizer/total",
            2,
            in -> assertThat(in.readLong()).as("step count").isEqualTo(multiple < 1.5 ? 5 : 1));
      }
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"CPU", "TORCH"})
  void gaussianEntropyFollowsLogStdInit(BackendType backendType) {
    try (Fixture fixture =
        new Fixture(backendType, "ppo", CONTINUOUS, FROZEN, "algorithm.log_std_init=-2")) {
      assertThat(fixture.computeOutput("actor", 0, 0)).isZero();
      assertThat(fixture.computeOutput("actor", 1, 0)).isEqualTo(-2);
      assertMetric(
          fixture.runUpdate(0, NOISE),
          "entropy",
          averageSteps(row -> fixture.computeOutput("actor", 1, OBSERVATIONS[row]))
              + Math.log(2 * Math.PI * Math.E) / 2);
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"CPU", "TORCH"})
  void impalaReportsVTraceLosses(BackendType backendType) {
    try (Fixture fixture = new Fixture(backendType, "impala", DISCRETE)) {
      Map<String, Float> metrics = fixture.runUpdate(0);

      double[] errors = new double[STEP_COUNT + 1];
      for (int row = STEP_COUNT - 1; row >= 0; row--) {
        errors[row] =
            Math.min(1, fixture.computeRatio(row))
                * fixture.computeTdError(row, fixture.computeValue(row + 1) + errors[row + 1]);
      }
      assertActorCriticMetrics(fixture, metrics, errors);
      // With lambda = 1, a V-trace advantage equals the value error.
      assertMetric(
          metrics,
          "policy_loss",
          -averageSteps(
              row -> errors[row] * fixture.computeLogProb("actor", row, (int) ACTIONS[row])));
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"CPU", "TORCH"})
  void banditReportsGradientNormBeforeClipping(BackendType backendType) {
    try (Fixture fixture =
        new Fixture(backendType, "bandit", DISCRETE, "algorithm.max_grad_norm=0.01")) {
      Map<String, Float> metrics = fixture.runUpdate(0);

      IntToDoubleFunction prediction =
          row -> fixture.computeOutput("policy", (int) ACTIONS[row], OBSERVATIONS[row]);
      double[] gradient = new double[4];
      for (int row = 0; row < OBSERVATIONS.length; row++) {
        double outputGradient =
            2 * (prediction.applyAsDouble(row) - REWARDS[row]) / OBSERVATIONS.length;
        gradient[(int) ACTIONS[row]] += outputGradient * OBSERVATIONS[row];
        gradient[2 + (int) ACTIONS[row]] += outputGradient;
      }
      assertMetric(metrics, "q_value", averageRows(prediction));
      assertMetric(
          metrics, "gradient_norm", Math.sqrt(Arrays.stream(gradient).map(x -> x * x).sum()));
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"CPU", "TORCH"})
  void qLearningReportsValuesOfSampledActions(BackendType backendType) {
    try (Fixture dqn = new Fixture(backendType, "dqn", DISCRETE);
        Fixture r2d2 =
            new Fixture(
                backendType,
                "r2d2",
                DISCRETE,
                "algorithm.network.memory=none",
                "algorithm.dueling=false")) {
      assertMetric(
          dqn.runUpdate(0),
          "q_value",
          averageRows(row -> dqn.computeOutput("q", (int) ACTIONS[row], OBSERVATIONS[row])));
      assertMetric(
          r2d2.runUpdate(0),
          "q_value",
          averageSteps(row -> r2d2.computeOutput("q", (int) ACTIONS[row], OBSERVATIONS[row])));
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"CPU", "TORCH"})
  void sacReportsTemperatureEntropyAndValues(BackendType backendType) {
    try (Fixture fixture =
        new Fixture(backendType, "sac", CONTINUOUS, "algorithm.initial_temperature=0.3")) {
      Map<String, Float> metrics = fixture.runUpdate(0);

      double entropy =
          averageRows(row -> {
            double logStd = fixture.computeOutput("actor", 1, OBSERVATIONS[row]);
            double action =
                Math.tanh(
                    fixture.computeOutput("actor", 0, OBSERVATIONS[row])
                        + Math.exp(logStd) * NOISE[row]);
            return NOISE[row] * NOISE[row] / 2
                + Math.log(2 * Math.PI) / 2
                + logStd
                + Math.log(1 - action * action + 1e-6);
          });
      assertMetric(metrics, "temperature", 0.3);
      assertMetric(metrics, "entropy", entropy);
      assertMetric(metrics, "temperature_gradient_norm", Math.abs(entropy + 1));
      assertMetric(
          metrics,
          "q_value",
          averageRows(row ->
              (fixture.computeOutput("critic0", 0, OBSERVATIONS[row], ACTIONS[row])
                      + fixture.computeOutput("critic1", 0, OBSERVATIONS[row], ACTIONS[row]))
                  / 2));
      assertThat(metrics).containsKeys("actor_gradient_norm", "critic_gradient_norm");
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"CPU", "TORCH"})
  void alphaZeroReportsCrossEntropy(BackendType backendType) {
    try (Trainer trainer = new Trainer(backendType.createBackend(1), 0)) {
      Agent agent = InputFixtures.createConfig("alphazero").algorithm().build(trainer);
      Observations observations =
          new Observations(
              List.of(
                  trainer.constant(1, 2, 3).reshape(1, 3), trainer.constant(1, 1).reshape(1, 2)));
      NDArray one = trainer.constant(1).reshape(1, 1);
      float[] outputs = agent.outputs(observations).toFloatArray();
      Batch batch =
          new Batch(
              0,
              observations,
              trainer.constant(0.25f, 0.75f).reshape(1, 2),
              Optional.empty(),
              one,
              one,
              one,
              observations,
              one,
              Optional.empty(),
              Optional.empty(),
              List.of(),
              new SplittableRandom(0),
              Optional.empty());
      trainer.runUpdate(() -> agent.update(batch));

      double logSum = Math.log(Math.exp(outputs[0]) + Math.exp(outputs[1]));
      assertMetric(
          trainer.getMetrics(), "policy_loss", logSum - 0.25 * outputs[0] - 0.75 * outputs[1]);
      assertMetric(trainer.getMetrics(), "value_error", Math.pow(Math.tanh(outputs[2]) - 1, 2));
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"CPU", "TORCH"})
  void movingAverageIgnoresOnlyTheNonFiniteScalar(BackendType backendType) {
    try (Trainer trainer = new Trainer(backendType.createBackend(1), 0)) {
      Metric metric = trainer.registerMetric(List.of("a", "b"), 2);
      for (float[] samples :
          new float[][] {{2, Float.NaN}, {4, 6}, {11, Float.POSITIVE_INFINITY}}) {
        List<Matrix> values =
            List.of(trainer.createConstantRow(samples[0]), trainer.createConstantRow(samples[1]));
        trainer.runUpdate(() -> metric.recordMeans(values));
      }

      assertThat(trainer.getMetrics()).isEqualTo(Map.of("a", 7f, "b", 6f));
    }
  }
}
