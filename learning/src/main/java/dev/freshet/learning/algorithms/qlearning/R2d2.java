package dev.freshet.learning.algorithms.qlearning;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.math.ReturnEstimators;
import dev.freshet.learning.compute.RowOps;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.policy.action.ActionSelector;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/**
 * Kapturowski et al., "Recurrent Experience Replay in Distributed Reinforcement Learning", 2019.
 */
final class R2d2 extends AbstractQAgent<R2d2Settings> {
  private final ValueRescaling rescaling;

  R2d2(R2d2Settings settings, Trainer trainer) {
    super(settings, trainer);
    rescaling = new ValueRescaling(trainer);
  }

  @Override
  public boolean looksAhead() {
    return false;
  }

  @Override
  public boolean acceptsPadding() {
    return true;
  }

  @Override
  public boolean reconfigure(Algorithm algorithm) {
    return algorithm instanceof R2d2Settings next && replaceSettings(next);
  }

  @Override
  public Supplier<NDArray> update(Batch batch) {
    // Burn-in rows need no Q-values, so they are filled with zeros.
    NDArray postBurnInIndices = batch.getSequences().postBurnInIndices();
    long rowCount = batch.rewards().getShape().get(0);
    UnaryOperator<NDArray> rowSelector = features -> RowOps.gatherRows(features, postBurnInIndices);
    NDArray qValues =
        RowOps.scatterRows(
            computeOnlineValues(batch.observations(), rowSelector).toTensor(),
            postBurnInIndices,
            rowCount);
    NDArray bootstrapValues =
        RowOps.scatterRows(
                computeTargetValues(batch.observations(), rowSelector).toTensor(),
                postBurnInIndices,
                rowCount)
            .gather(batch.maskValues(qValues.stopGradient()).argMax(1).expandDims(1), 1);
    int nSteps = settings.common().window().nSteps();
    NDArray returns =
        ReturnEstimators.computeNStepReturns(
            batch,
            settings.rescale() ? rescaling.invertRescaling(bootstrapValues) : bootstrapValues,
            nSteps);
    NDArray values = qValues.gather(batch.actions(), 1);
    NDArray tdErrors = values.sub(computeTdTargets(values.stopGradient(), returns));
    Matrix lossMask = trainer.toMatrix(batch.lossMask());
    qValueMetric.recordMeans(
        List.of(trainer.toMatrix(values).mul(lossMask).sum().div(lossMask.sum())));
    optimizer.minimize(
        tdErrors
            .square()
            .mul(batch.lossMask().mul(batch.weights()))
            .sum()
            .div(batch.lossMask().sum()));
    updateTargetIfDue(batch);
    return tdErrors::stopGradient;
  }

  /** Converts {@code returns} to the scale of {@code values}, the network's outputs. */
  private NDArray computeTdTargets(NDArray values, NDArray returns) {
    if (!settings.rescale()) {
      return returns;
    }
    return settings.rescaleTargets()
        ? rescaling.rescaleValues(returns)
        : rescaling.rescaleAlongTangent(returns, values);
  }

  @Override
  ActionSelector getActionSelector(long version) {
    return settings.exploration();
  }
}
