package dev.freshet.learning.algorithms;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.qlearning.TdLoss;
import dev.freshet.learning.compute.Optimizer;
import dev.freshet.learning.compute.Trainer;

/** The loss function of DQN. */
public interface DqnLoss {
  /**
   * Computes the loss and takes one optimizer step. Every tensor has shape {@code [rows, 1]}.
   *
   * @param optimizer the optimizer, whose {@code minimize} must be called exactly once
   * @param values the Q-values of the sampled actions
   * @param tdTargets the TD targets, which record no gradient
   * @param weights the importance-sampling weights
   */
  void minimize(Optimizer optimizer, NDArray values, NDArray tdTargets, NDArray weights);

  /**
   * Returns half the squared TD error, which is minimal where a Q-value is the mean of its targets.
   *
   * @param trainer the trainer that owns the loss's constants
   * @param batchSize unused, because the loss takes the number of rows from its arguments
   */
  static DqnLoss meanSquaredError(Trainer trainer, int batchSize) {
    return fromTdLoss(trainer, TdLoss.createSquaredError(trainer));
  }

  /**
   * Returns the Huber loss, whose gradient is the TD error clipped to [-1, 1]. It estimates a value
   * near the median of the targets, so it undervalues rare, large rewards.
   *
   * @param trainer the trainer that owns the loss's constants
   * @param batchSize unused, because the loss takes the number of rows from its arguments
   */
  static DqnLoss huber(Trainer trainer, int batchSize) {
    return fromTdLoss(trainer, TdLoss.createHuber(trainer));
  }

  private static DqnLoss fromTdLoss(Trainer trainer, TdLoss loss) {
    return (optimizer, values, tdTargets, weights) ->
        optimizer.minimize(
            loss.computeMeanLoss(
                trainer.toDifferentiableMatrix(values),
                trainer.toMatrix(tdTargets),
                trainer.toMatrix(weights)));
  }
}
