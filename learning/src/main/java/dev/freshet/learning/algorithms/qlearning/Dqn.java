package dev.freshet.learning.algorithms.qlearning;

import static java.util.function.UnaryOperator.identity;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.DqnLoss;
import dev.freshet.learning.algorithms.DqnSettings;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.policy.action.ActionSelector;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Deep Q-learning (Mnih et al., 2015), with the option of double Q-learning (van Hasselt et al.,
 * 2016).
 */
public final class Dqn extends AbstractQAgent<DqnSettings> {
  private final TdLoss builtInLoss;
  private final Optional<DqnLoss> customLoss;
  private boolean isFineTuning;

  public Dqn(DqnSettings settings, Trainer trainer) {
    super(settings, trainer);
    builtInLoss =
        settings.huber() ? TdLoss.createHuber(trainer) : TdLoss.createSquaredError(trainer);
    customLoss = settings.loss().map(lossFactory -> lossFactory.apply(trainer));
  }

  /** A custom loss may have captured any setting, so it requires a rebuild. */
  @Override
  public boolean reconfigure(Algorithm algorithm) {
    return algorithm instanceof DqnSettings next
        && settings.loss().isEmpty()
        && next.loss().isEmpty()
        && next.huber() == settings.huber()
        && replaceSettings(next);
  }

  @Override
  public Supplier<NDArray> update(Batch batch) {
    Matrix nextQValues = computeTargetValues(batch.nextObservations(), identity());
    Matrix selectionValues =
        settings.doubleQ() ? inferOnlineValues(batch.nextObservations()) : nextQValues;
    Matrix nextActions =
        batch
            .nextActionMask()
            .map(trainer::toMatrix)
            .map(selectionValues::add)
            .orElse(selectionValues)
            .argMax();
    Matrix tdTargets =
        trainer
            .toMatrix(batch.discounts())
            .mul(nextQValues.gather(nextActions))
            .add(trainer.toMatrix(batch.rewards()));
    Matrix qValues =
        computeOnlineValues(batch.observations(), identity())
            .gather(trainer.toMatrix(batch.actions()));
    qValueMetric.recordMeans(List.of(qValues));
    if (customLoss.isPresent()) {
      customLoss
          .get()
          .minimize(optimizer, qValues.toTensor(), tdTargets.toTensor(), batch.weights());
    } else {
      optimizer.minimize(
          builtInLoss.computeMeanLoss(qValues, tdTargets, trainer.toMatrix(batch.weights())));
    }
    updateTargetIfDue(batch);
    return () -> qValues.stopGradient().sub(tdTargets).toTensor();
  }

  @Override
  public void enableFineTuning() {
    isFineTuning = true;
  }

  @Override
  ActionSelector getActionSelector(long version) {
    return new ActionSelector.EpsilonGreedy(
        settings.exploration().getEpsilon(version, isFineTuning));
  }
}
