package dev.freshet.learning.algorithms.supervised;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.MetricNames;
import dev.freshet.learning.compute.Metric;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.policy.action.ActionSelector;

/**
 * Silver et al., "A General Reinforcement Learning Algorithm that Masters Chess, Shogi, and Go
 * through Self-Play", 2018. A step's reward is the game's outcome for the player who moved.
 */
final class AlphaZero extends PerSampleLossAgent<AlphaZeroSettings> {
  private final Metric valueError;
  private final Metric policyLoss;

  AlphaZero(AlphaZeroSettings settings, Trainer trainer) {
    super(settings, trainer);
    valueError = trainer.metric(MetricNames.VALUE_ERROR);
    policyLoss = trainer.metric(MetricNames.POLICY_LOSS);
  }

  @Override
  public boolean reconfigure(Algorithm algorithm) {
    return algorithm instanceof AlphaZeroSettings next && replaceSettings(next);
  }

  @Override
  NDArray computeLosses(NDArray outputs, Batch batch) {
    NDList heads = outputs.split(new long[] {settings.moveCount()}, 1);
    NDArray crossEntropies =
        heads.get(0).logSoftmax(1).mul(batch.actions()).sum(new int[] {1}, true).neg();
    NDArray valueErrors = heads.get(1).tanh().sub(batch.rewards()).square();
    valueError.record(valueErrors);
    policyLoss.record(crossEntropies);
    return valueErrors.add(crossEntropies);
  }

  @Override
  ActionSelector getActionSelector(long version) {
    return settings.search();
  }
}
