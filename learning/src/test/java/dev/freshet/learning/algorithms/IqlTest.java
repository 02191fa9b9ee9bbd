package dev.freshet.learning.algorithms;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.types.DataType;
import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.compute.BackendType;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.policy.Policy;
import dev.freshet.policy.format.Tensor;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.function.IntToDoubleFunction;
import java.util.random.RandomGenerator;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class IqlTest {
  private static final int ROW_COUNT = 8;

  /** A row of a batch. A continuous action is in [-2, 2]. */
  private record Row(
      double[] observation,
      double action,
      double reward,
      double discount,
      double[] next,
      double weight) {}

  /** Evaluates a network of a policy file in double precision. */
  private static double[] evaluateNetwork(
      Map<String, Tensor> tensors, String prefix, double[] input) {
    double[] values = input;
    for (int layer = 0; layer < 3; layer++) {
      float[] weights = tensors.get(prefix + "dense" + layer + ".weight").values();
      float[] biases = tensors.get(prefix + "dense" + layer + ".bias").values();
      double[] outputs = new double[biases.length];
      for (int i = 0; i < outputs.length; i++) {
        outputs[i] = biases[i];
        for (int j = 0; j < values.length; j++) {
          outputs[i] += weights[i * values.length + j] * values[j];
        }
        outputs[i] = layer < 2 ? Math.max(0, outputs[i]) : outputs[i];
      }
      values = outputs;
    }
    return values;
  }

  private static double computeMean(IntToDoubleFunction getValue) {
    return IntStream.range(0, ROW_COUNT).mapToDouble(getValue).average().orElseThrow();
  }

  private static double evaluateCritic(
      Map<String, Tensor> tensors, int index, Row row, boolean isDiscrete) {
    String prefix = "critic" + index + "/";
    return isDiscrete
        ? evaluateNetwork(tensors, prefix, row.observation())[(int) row.action()]
        : evaluateNetwork(
            tensors,
            prefix,
            DoubleStream.concat(Arrays.stream(row.observation()), DoubleStream.of(row.action() / 2))
                .toArray())[0];
  }

  private static double evaluateActorLoss(
      Map<String, Tensor> tensors, Row row, boolean isDiscrete) {
    double[] head = evaluateNetwork(tensors, "", row.observation());
    if (isDiscrete) {
      return Math.log(Arrays.stream(head).map(Math::exp).sum()) - head[(int) row.action()];
    }
    double error = Math.tanh(head[0]) - row.action() / 2;
    return error * error + Math.pow(Math.exp(head[1]) - Math.abs(error), 2);
  }

  private static Map<String, Double> evaluateLosses(
      Map<String, Tensor> tensors, List<Row> rows, boolean isDiscrete, boolean normalize) {
    double scale =
        computeMean(i -> Math.abs(rows.get(i).reward()))
            / computeMean(i -> 1 - rows.get(i).discount());
    double[] advantages = new double[ROW_COUNT];
    double[] criticLosses = new double[ROW_COUNT];
    for (int i = 0; i < ROW_COUNT; i++) {
      Row row = rows.get(i);
      double first = scale * evaluateCritic(tensors, 0, row, isDiscrete);
      double second = scale * evaluateCritic(tensors, 1, row, isDiscrete);
      double target =
          row.reward() + row.discount() * scale * evaluateNetwork(tensors, "value/", row.next())[0];
      criticLosses[i] = (Math.pow(first - target, 2) + Math.pow(second - target, 2)) / 2;
      advantages[i] =
          Math.min(first, second)
              - scale * evaluateNetwork(tensors, "value/", row.observation())[0];
    }
    double divisor = normalize ? Math.sqrt(computeMean(i -> advantages[i] * advantages[i])) : 1;
    return Map.of(
        "critic",
        computeMean(i -> rows.get(i).weight() * criticLosses[i]) / (scale * scale),
        "value",
        computeMean(i ->
            rows.get(i).weight() * (advantages[i] < 0 ? 0.3 : 0.7) * advantages[i] * advantages[i])
            / (scale * scale),
        "actor",
        computeMean(i ->
            rows.get(i).weight()
                * Math.min(100, Math.exp(3 * advantages[i] / divisor))
                * evaluateActorLoss(tensors, rows.get(i), isDiscrete)));
  }

  private static NDArray createTensor(Trainer trainer, DoubleStream values) {
    double[] doubles = values.toArray();
    float[] floats = new float[doubles.length];
    IntStream.range(0, floats.length).forEach(i -> floats[i] = (float) doubles[i]);
    return trainer.constant(floats).reshape(ROW_COUNT, -1);
  }

  private static Batch createBatch(Trainer trainer, List<Row> rows, boolean isDiscrete) {
    NDArray actions = createTensor(trainer, rows.stream().mapToDouble(Row::action));
    NDArray rewards = createTensor(trainer, rows.stream().mapToDouble(Row::reward));
    return new Batch(
        0,
        new Observations(
            List.of(
                createTensor(
                    trainer, rows.stream().map(Row::observation).flatMapToDouble(Arrays::stream)))),
        isDiscrete ? actions.toType(DataType.INT32, false) : actions,
        Optional.empty(),
        rewards.onesLike(),
        rewards,
        createTensor(trainer, rows.stream().mapToDouble(Row::discount)),
        new Observations(
            List.of(
                createTensor(
                    trainer, rows.stream().map(Row::next).flatMapToDouble(Arrays::stream)))),
        createTensor(trainer, rows.stream().mapToDouble(Row::weight)),
        Optional.empty(),
        Optional.empty(),
        List.of(),
        new SplittableRandom(0),
        Optional.empty());
  }

  @ParameterizedTest
  @CsvSource({
    "CPU, true, true",
    "CPU, false, true",
    "CPU, false, false",
    "TORCH, true, false",
    "TORCH, false, true"
  })
  void lossesMatchDirectEvaluation(BackendType backendType, boolean isDiscrete, boolean normalize) {
    RandomGenerator random = new SplittableRandom(0);
    List<Row> rows =
        IntStream.range(0, ROW_COUNT)
            .mapToObj(i ->
                new Row(
                    random.doubles(3, -5, 5).toArray(),
                    isDiscrete ? i % 3 : random.nextDouble(-2, 2),
                    random.nextDouble(-3, 3),
                    i % 4 == 0 ? 0 : 0.9,
                    random.doubles(3, -5, 5).toArray(),
                    random.nextDouble(0.5, 1)))
            .toList();
    for (int seed = 0; seed < 4; seed++) {
      LearnerConfig config =
          InputFixtures.createConfig(
              "iql",
              isDiscrete ? "action={discrete: 3}" : "action={low: [-2], high: [2]}",
              "algorithm.normalize_advantages=" + normalize);
      try (Trainer trainer = new Trainer(backendType.createBackend(1), seed)) {
        Agent agent = config.algorithm().build(trainer);
        trainer.setLearningRate(0.1);
        Map<String, Tensor> tensors = new HashMap<>();
        agent.export(new Agent.Stage(0, true), new ArrayList<>(), tensors);

        trainer.runUpdate(() -> agent.update(createBatch(trainer, rows, isDiscrete)));

        evaluateLosses(tensors, rows, isDiscrete, normalize)
            .forEach((name, expected) ->
                assertThat((double) trainer.getLosses().get(name))
                    .as(name)
                    .isCloseTo(expected, withinPercentage(0.01)));
      }
    }
  }

  /**
   * In observation 0, action 0 ends the episode with reward 1, and action 1 leads to observation 1.
   * There, action 1 earns 4, but the log mostly has action 0, which earns -4. The logged policy's
   * values prefer action 0 at first, and cloning prefers it in both observations.
   */
  @ParameterizedTest
  @CsvSource({"1e-3", "1", "1e4"})
  void combinesBestLoggedActionsAtAnyRewardScale(double scale) {
    List<ChunkBuilder.Step> steps = new ArrayList<>();
    for (int episode = 0; episode < 300; episode++) {
      if (episode % 5 < 3) {
        steps.add(TabularTraining.createStep(0, 0, scale, true));
      } else {
        boolean isBest = episode % 3 == 0;
        steps.add(TabularTraining.createStep(0, 1, 0, false));
        steps.add(TabularTraining.createStep(1, isBest ? 1 : 0, (isBest ? 4 : -4) * scale, true));
      }
    }
    LearnerConfig config =
        TabularTraining.createConfig(
            "algorithm.name=iql algorithm.expectile=0.95 algorithm.beta=10 algorithm.tau=0.1", 600);

    Policy policy = TabularTraining.trainPolicy(config, steps, 8, 600);

    assertThat(TabularTraining.computeOutputs(policy, 0)[1]).isGreaterThan(0.8f);
    assertThat(TabularTraining.computeOutputs(policy, 1)[1]).isGreaterThan(0.8f);
  }
}
