package dev.freshet.learning.algorithms.math;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.qlearning.ValueRescaling;
import dev.freshet.learning.compute.Devices;
import dev.freshet.learning.compute.Trainer;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Compares each estimator with the sum that its paper defines, on terminated and truncated
 * trajectories.
 */
class ReturnEstimatorsTest {
  private static final double GAMMA = 0.9;
  private static final double LAMBDA = 0.8;

  /** {@code values} has one more entry than {@code rewards}, for the final observation. */
  private record Trajectory(
      double[] rewards, double[] values, double[] ratios, boolean terminated) {
    int getStepCount() {
      return rewards.length;
    }

    double getBootstrapValue(int t) {
      return t == getStepCount() && terminated ? 0 : values[t];
    }

    double computeTdError(int t) {
      return rewards[t] + GAMMA * getBootstrapValue(t + 1) - values[t];
    }

    double computeAdvantage(int from) {
      return IntStream.range(from, getStepCount())
          .mapToDouble(t -> Math.pow(GAMMA * LAMBDA, t - from) * computeTdError(t))
          .sum();
    }

    double computeVTrace(int from) {
      double sum = getBootstrapValue(from);
      for (int t = from; t < getStepCount(); t++) {
        double traceCoefficient =
            IntStream.range(from, t)
                .mapToDouble(i -> LAMBDA * ratios[i])
                .reduce(1, (a, b) -> a * b);
        sum += Math.pow(GAMMA, t - from) * traceCoefficient * ratios[t] * computeTdError(t);
      }
      return sum;
    }

    double computeNStepReturn(int from, int n) {
      int end = Math.min(getStepCount(), from + n);
      return IntStream.range(from, end)
              .mapToDouble(t -> Math.pow(GAMMA, t - from) * rewards[t])
              .sum()
          + Math.pow(GAMMA, end - from) * getBootstrapValue(end);
    }
  }

  private interface StepFunction {
    double evaluate(Trajectory trajectory, int t);
  }

  private final Trainer trainer = new Trainer(Devices.resolveDevices(List.of("cpu")), 1, 0);
  private List<Trajectory> trajectories;

  @AfterEach
  void closeTrainer() {
    trainer.close();
  }

  private NDArray createColumn(StepFunction step, StepFunction end) {
    FloatBuffer rows =
        FloatBuffer.allocate(
            trajectories.stream().mapToInt(trajectory -> trajectory.getStepCount() + 1).sum());
    for (Trajectory trajectory : trajectories) {
      IntStream.rangeClosed(0, trajectory.getStepCount())
          .forEach(t ->
              rows.put(
                  (float) (t < trajectory.getStepCount() ? step : end).evaluate(trajectory, t)));
    }
    return trainer.constant(rows.array()).expandDims(1);
  }

  private NDArray createColumn(StepFunction step) {
    return createColumn(step, (trajectory, t) -> 0);
  }

  private void assertStepsMatch(NDArray actual, StepFunction expected) {
    assertThat(actual.mul(createColumn((trajectory, t) -> 1)).toFloatArray())
        .containsExactly(createColumn(expected).toFloatArray(), within(1e-4f));
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4, 5, 8, 9, 33, 70})
  void matchesDefiningSums(int maxLength) {
    RandomGenerator random = new SplittableRandom(maxLength);
    trajectories =
        IntStream.of(
                1,
                maxLength,
                random.nextInt(maxLength) + 1,
                maxLength,
                random.nextInt(maxLength) + 1,
                maxLength)
            .mapToObj(n ->
                new Trajectory(
                    random.doubles(n, -1, 1).toArray(),
                    random.doubles(n + 1, -3, 3).toArray(),
                    random.doubles(n, 0.3, 1.5).map(ratio -> Math.min(1, ratio)).toArray(),
                    random.nextBoolean()))
            .toList();
    NDArray values =
        createColumn(
            (trajectory, t) -> trajectory.values()[t], (trajectory, t) -> trajectory.values()[t]);
    NDArray transitionMask = createColumn((trajectory, t) -> 1);
    NDArray discounts =
        createColumn((trajectory, t) ->
            t == trajectory.getStepCount() - 1 && trajectory.terminated() ? 0 : GAMMA);
    Batch batch =
        new Batch(
            0,
            null,
            null,
            Optional.empty(),
            transitionMask,
            createColumn((trajectory, t) -> trajectory.rewards()[t]),
            discounts,
            null,
            transitionMask,
            Optional.empty(),
            Optional.empty(),
            List.of(),
            random,
            Optional.of(
                new Batch.SequenceTensors(transitionMask, null, null, maxLength + 1, null)));
    NDArray lambda = trainer.constant((float) LAMBDA);

    assertStepsMatch(
        ReturnEstimators.computeGae(batch, values, lambda), Trajectory::computeAdvantage);
    ReturnEstimators.VTrace offPolicy =
        ReturnEstimators.computeVTrace(
            batch,
            values,
            createColumn((trajectory, t) -> trajectory.ratios()[t], (trajectory, t) -> 0.5),
            lambda);
    assertStepsMatch(offPolicy.values(), Trajectory::computeVTrace);
    assertStepsMatch(
        offPolicy.advantages(),
        (trajectory, t) ->
            trajectory.ratios()[t]
                * (trajectory.rewards()[t]
                    + GAMMA * trajectory.computeVTrace(t + 1)
                    - trajectory.values()[t]));
    assertStepsMatch(
        ReturnEstimators.computeVTrace(batch, values, values.onesLike(), trainer.constant(1))
            .values(),
        (trajectory, t) -> trajectory.computeNStepReturn(t, maxLength));
    assertStepsMatch(
        ReturnEstimators.computeNStepReturns(batch, values, 3),
        (trajectory, t) -> trajectory.computeNStepReturn(t, 3));
  }

  @Test
  void rescalingMatchesPaperAndIsInvertible() {
    float[] values = {-1e6f, -8, -0.01f, 0, 0.5f, 3, 1e4f};
    ValueRescaling rescaling = new ValueRescaling(trainer);
    NDArray rescaled = rescaling.rescaleValues(trainer.constant(values));

    assertThat(rescaled.getFloat(1)).isCloseTo(-2.008f, within(1e-6f));
    for (int i = 0; i < values.length; i++) {
      assertThat(rescaling.invertRescaling(rescaled).getFloat(i))
          .isCloseTo(values[i], within(1e-6f + 1e-5f * Math.abs(values[i])));
    }
  }
}
