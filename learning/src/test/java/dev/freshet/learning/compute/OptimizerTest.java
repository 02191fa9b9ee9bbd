package dev.freshet.learning.compute;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import ai.djl.ndarray.NDArray;
import dev.freshet.schemas.state.Snapshot;
import java.util.ArrayList;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class OptimizerTest {
  /** The loss is half the squared norm, so the gradient is the parameters themselves. */
  @ParameterizedTest
  @EnumSource
  void matchesAdamWDefinitionWithClippingAndChangingLearningRate(BackendType backendType) {
    double[] expected = {3, -4};
    double[] mean = new double[2];
    double[] variance = new double[2];
    try (Trainer trainer = new Trainer(backendType.createBackend(1), 0)) {
      Parameters weights = trainer.parameters("w", 3, -4);
      Optimizer optimizer =
          trainer.adam("w", new Optimizer.Regularization(0.3, 2), List.of(weights));
      DoubleSummaryStatistics losses = new DoubleSummaryStatistics();
      for (int step = 1; step <= 8; step++) {
        double learningRate = 0.1 * step;
        trainer.setLearningRate(learningRate);
        trainer.runUpdate(() -> optimizer.minimize(weights.train().square().sum().div(2)));

        double norm = Math.hypot(expected[0], expected[1]);
        losses.accept(norm * norm / 2);
        for (int i = 0; i < 2; i++) {
          double gradient = expected[i] * Math.min(1, 2 / norm);
          mean[i] = 0.9 * mean[i] + 0.1 * gradient;
          variance[i] = 0.999 * variance[i] + 0.001 * gradient * gradient;
          expected[i] =
              expected[i] * (1 - learningRate * 0.3)
                  - learningRate
                      * mean[i]
                      / (1 - Math.pow(0.9, step))
                      / (Math.sqrt(variance[i] / (1 - Math.pow(0.999, step))) + 1e-8);
        }
      }

      assertThat(weights.values().toFloatArray())
          .containsExactly(new float[] {(float) expected[0], (float) expected[1]}, within(1e-4f));
      assertThat(trainer.getLosses().get("w"))
          .isCloseTo((float) losses.getAverage(), within(1e-3f));
    }
  }

  /** Three optimizers with weight decay, which each take one step in an update, as SAC's do. */
  private static final class Model implements AutoCloseable {
    private final Trainer trainer;
    private final List<Parameters> weights = new ArrayList<>();
    private final List<Optimizer> optimizers = new ArrayList<>();

    Model(BackendType backendType) {
      trainer = new Trainer(backendType.createBackend(1), 0);
      trainer.setLearningRate(0.1);
      for (String name : List.of("first", "second", "third")) {
        weights.add(trainer.parameters(name, 3, -4));
        optimizers.add(
            trainer.adam(name, new Optimizer.Regularization(0.3, 2), List.of(weights.getLast())));
      }
    }

    /** Runs an update in which each of {@code transforms} is applied to one optimizer's loss. */
    Trainer.UpdateResult runUpdate(List<UnaryOperator<NDArray>> transforms) {
      return trainer.runUpdate(() -> {
        for (int i = 0; i < transforms.size(); i++) {
          optimizers
              .get(i)
              .minimize(transforms.get(i).apply(weights.get(i).train().square().sum()));
        }
      });
    }

    Map<String, byte[]> getState() {
      Snapshot snapshot = new Snapshot();
      trainer.saveState(snapshot);
      return snapshot.sections();
    }

    @Override
    public void close() {
      trainer.close();
    }
  }

  @ParameterizedTest
  @CsvSource({"CPU, loss", "CPU, gradient", "TORCH, loss", "TORCH, gradient"})
  void masksNonFiniteStepAndLaterStepsOfUpdate(BackendType backendType, String nonFiniteValue) {
    // The square root has the value 0 and an infinite derivative at 0.
    UnaryOperator<NDArray> corruption =
        nonFiniteValue.equals("loss")
            ? loss -> loss.add(Float.NaN)
            : loss -> loss.sub(loss.stopGradient()).sqrt();
    UnaryOperator<NDArray> identity = UnaryOperator.identity();
    List<UnaryOperator<NDArray>> finiteUpdate = List.of(identity, identity, identity);
    try (Model actual = new Model(backendType);
        Model expected = new Model(backendType)) {
      // Gives every optimizer non-zero momentum.
      actual.runUpdate(finiteUpdate);
      expected.runUpdate(finiteUpdate);

      for (boolean checkpointsImmediately : List.of(true, false)) {
        actual.runUpdate(List.of(identity, corruption, identity));
        expected.runUpdate(List.of(identity));
        if (checkpointsImmediately) {
          assertThat(actual.getState()).containsExactlyEntriesOf(expected.getState());
        }

        // A masked step that advanced the step count would change the next bias correction.
        assertThat(actual.runUpdate(finiteUpdate)).isEqualTo(Trainer.UpdateResult.APPLIED);
        expected.runUpdate(finiteUpdate);
        assertThat(actual.getState()).containsExactlyEntriesOf(expected.getState());
      }
      assertThat(actual.trainer.getNonFiniteCount())
          .isEqualTo(backendType == BackendType.TORCH ? 2 : 0);
    }
  }
}
