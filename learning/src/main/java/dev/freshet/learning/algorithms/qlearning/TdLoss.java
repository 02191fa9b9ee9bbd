package dev.freshet.learning.algorithms.qlearning;

import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;

/** A loss of TD errors. */
@FunctionalInterface
public interface TdLoss {
  /** Returns the loss of each of {@code errors}. */
  Matrix computeLosses(Matrix errors);

  /** Returns half the squared error. */
  static TdLoss createSquaredError(Trainer trainer) {
    Matrix half = trainer.createConstantRow(0.5f);
    return errors -> errors.square().mul(half);
  }

  /** Returns the Huber loss, whose gradient is the error clipped to [-1, 1]. */
  static TdLoss createHuber(Trainer trainer) {
    Matrix half = trainer.createConstantRow(0.5f);
    Matrix one = trainer.createConstantRow(1);
    Matrix minusOne = trainer.createConstantRow(-1);
    return errors -> {
      Matrix clipped = errors.stopGradient().minimum(one).maximum(minusOne);
      return clipped.mul(errors.sub(clipped.mul(half)));
    };
  }

  /**
   * Returns the mean loss of {@code values} against {@code tdTargets}, weighted by {@code weights}.
   */
  default Matrix computeMeanLoss(Matrix values, Matrix tdTargets, Matrix weights) {
    return computeLosses(values.sub(tdTargets)).mul(weights).mean();
  }
}
