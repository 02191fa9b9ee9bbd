package dev.freshet.learning.algorithms.supervised;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.MetricNames;
import dev.freshet.learning.compute.Metric;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.policy.action.ActionSelector;

/** An epsilon-greedy contextual bandit, which fits each action's mean reward by least squares. */
final class Bandit extends PerSampleLossAgent<BanditSettings> {
  private final Metric qValue;

  Bandit(BanditSettings settings, Trainer trainer) {
    super(settings, trainer);
    qValue = trainer.metric(MetricNames.Q_VALUE);
  }

  @Override
  public boolean reconfigure(Algorithm algorithm) {
    return algorithm instanceof BanditSettings next && replaceSettings(next);
  }

  @Override
  NDArray computeLosses(NDArray meanRewards, Batch batch) {
    NDArray predictions = meanRewards.gather(batch.actions(), 1);
    qValue.record(predictions);
    return predictions.sub(batch.rewards()).square();
  }

  @Override
  ActionSelector getActionSelector(long version) {
    return new ActionSelector.EpsilonGreedy(
        settings.exploration().getEpsilon(version, /* isFineTuning= */ false));
  }
}
