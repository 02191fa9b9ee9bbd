package dev.freshet.learning.algorithms.onpolicy;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.MetricNames;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import java.util.List;
import java.util.function.UnaryOperator;

/** Computes the metrics that PPO and IMPALA share, as Stable-Baselines3 defines them. */
final class ActorCriticStatistics {
  /** The names of the results of {@link #computeLossStatistics}. */
  static final List<String> LOSS_NAMES =
      List.of(
          MetricNames.POLICY_LOSS,
          MetricNames.VALUE_LOSS,
          MetricNames.ENTROPY,
          MetricNames.APPROX_KL);

  private final Trainer trainer;
  private final Matrix one;
  private final Matrix batchSize;
  private final Matrix entropyOffset;

  /** {@code entropyOffset} is the constant that the distribution's entropies omit. */
  ActorCriticStatistics(Trainer trainer, int batchSize, double entropyOffset) {
    this.trainer = trainer;
    this.one = trainer.createConstantRow(1);
    this.batchSize = trainer.createConstantRow((float) batchSize);
    this.entropyOffset = trainer.createConstantRow((float) entropyOffset);
  }

  /** Returns a function from a column to its mean over the loss mask of {@code batch}. */
  UnaryOperator<Matrix> createMaskedMean(Batch batch) {
    Matrix weights = trainer.toMatrix(batch.lossMask()).div(batchSize);
    return column -> column.mul(weights).sum();
  }

  /** Returns a scalar for each of {@link #LOSS_NAMES}, by applying {@code mean} to columns. */
  List<Matrix> computeLossStatistics(
      NDArray policyObjectives,
      NDArray valueErrors,
      NDArray entropies,
      NDArray logRatios,
      UnaryOperator<Matrix> mean) {
    return List.of(
        mean.apply(trainer.toMatrix(policyObjectives)).neg(),
        mean.apply(trainer.toMatrix(valueErrors).square()),
        mean.apply(trainer.toMatrix(entropies)).add(entropyOffset),
        mean.apply(estimateKlDivergences(logRatios)));
  }

  /** Schulman, "Approximating KL Divergence", 2020. */
  Matrix estimateKlDivergences(NDArray logRatios) {
    Matrix column = trainer.toMatrix(logRatios);
    return column.exp().sub(one).sub(column);
  }

  /** Returns a scalar, which is not finite if {@code returns} are constant. */
  Matrix computeExplainedVariance(NDArray returns, NDArray errors, UnaryOperator<Matrix> mean) {
    return one.sub(computeVariance(errors, mean).div(computeVariance(returns, mean)));
  }

  private Matrix computeVariance(NDArray values, UnaryOperator<Matrix> mean) {
    Matrix column = trainer.toMatrix(values);
    return mean.apply(column.sub(mean.apply(column)).square());
  }
}
