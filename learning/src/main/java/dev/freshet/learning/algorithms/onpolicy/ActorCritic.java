package dev.freshet.learning.algorithms.onpolicy;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.LogStdInitializer;
import dev.freshet.learning.algorithms.MetricNames;
import dev.freshet.learning.algorithms.ParameterNames;
import dev.freshet.learning.algorithms.SettingsCompatibility;
import dev.freshet.learning.algorithms.math.ActionDistribution;
import dev.freshet.learning.compute.Encoder;
import dev.freshet.learning.compute.Metric;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.Optimizer;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.policy.action.ActionFactors;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/** A policy network and a value network that share an encoder and an optimizer. */
abstract class ActorCritic implements Agent {
  /**
   * Log ratios are clamped to this value to prevent overflow. A larger ratio carries no useful
   * gradient.
   */
  private static final float MAX_LOG_RATIO = 10;

  /** The entropy of a standard normal distribution. */
  private static final double UNIT_GAUSSIAN_ENTROPY = StrictMath.log(2 * Math.PI * Math.E) / 2;

  final Encoder encoder;
  final Network actor;
  final Network critic;
  final ActionDistribution distribution;
  final NDArray lambda;
  final NDArray one;
  final NDArray maxLogRatio;
  final ActorCriticStatistics statistics;

  private ActorCriticSettings settings;
  private final Optimizer optimizer;
  private final Metric drift;
  private final NDArray batchSize;
  private final NDArray valueWeight;
  private final NDArray entropyWeight;

  ActorCritic(ActorCriticSettings settings, Trainer trainer) {
    this.settings = settings;
    encoder = settings.common().encoding().build(trainer, ParameterNames.ENCODER);
    // The critic's output starts at 0, so that advantages are 0 until rewards differ. Otherwise the
    // policy would be trained on the critic's random initialization. Orthogonal initialization has
    // Stable-Baselines3's gain instead.
    actor = trainer.network(ParameterNames.ACTOR, settings.policyNetwork().withGain(0.01));
    LogStdInitializer.initializeLogStd(actor, settings.getContinuousSize(), settings.logStdInit());
    double criticGain = settings.common().orthogonalInit() ? 1 : 0;
    critic =
        trainer.network(ParameterNames.CRITIC, settings.common().network(1).withGain(criticGain));
    optimizer =
        trainer.adam(
            ParameterNames.TOTAL_LOSS_OPTIMIZER,
            settings.common().regularization(),
            encoder,
            List.of(actor, critic));
    distribution = ActionDistribution.forSpace(settings.actionSpace(), trainer);
    lambda = trainer.constant((float) settings.lambda());
    one = trainer.constant(1);
    batchSize = trainer.constant(settings.common().batchSize()).squeeze();
    drift = trainer.metric(MetricNames.DRIFT);
    maxLogRatio = trainer.constant(MAX_LOG_RATIO);
    statistics =
        new ActorCriticStatistics(
            trainer,
            settings.common().batchSize(),
            UNIT_GAUSSIAN_ENTROPY
                * new ActionFactors(settings.actionSpace()).getFreeElementCount());
    valueWeight = trainer.constant((float) settings.valueWeight());
    entropyWeight = trainer.constant((float) settings.entropyWeight());
  }

  /** Returns the mean of {@code values} over the rows in the loss mask. */
  final NDArray computeMaskedMean(NDArray values, Batch batch) {
    return values.mul(batch.lossMask()).sum().div(batchSize);
  }

  /**
   * Returns the log importance ratios, and records their mean absolute value as the drift metric.
   */
  final NDArray computeLogRatios(ActionDistribution.Evaluation evaluation, Batch batch) {
    NDArray logRatios = evaluation.logProbs().stopGradient().sub(batch.getSequences().logProbs());
    drift.record(computeMaskedMean(logRatios.abs(), batch));
    return logRatios;
  }

  /** Takes one optimizer step on the sum of the policy, value and entropy losses. */
  final void minimizeLoss(
      NDArray policyObjectives,
      NDArray valueErrors,
      ActionDistribution.Evaluation evaluation,
      Supplier<NDArray> entropies,
      UnaryOperator<NDArray> reduction) {
    NDArray losses = valueErrors.square().mul(valueWeight).sub(policyObjectives);
    if (settings.entropyWeight() > 0) {
      losses = losses.sub(entropies.get().mul(entropyWeight));
    }
    optimizer.minimize(reduction.apply(evaluation.penalties().map(losses::add).orElse(losses)));
  }

  @Override
  public boolean reconfigure(Algorithm algorithm) {
    if (!(algorithm instanceof ActorCriticSettings next)
        || next.ppo().isPresent() != settings.ppo().isPresent()
        || !SettingsCompatibility.hasSameStructure(settings, next)) {
      return false;
    }
    settings = next;
    optimizer.setRegularization(next.common().regularization());
    Parameters.copyInPlace(lambda, (float) next.lambda());
    Parameters.copyInPlace(valueWeight, (float) next.valueWeight());
    Parameters.copyInPlace(entropyWeight, (float) next.entropyWeight());
    return true;
  }

  final ActorCriticSettings getSettings() {
    return settings;
  }

  @Override
  public final boolean looksAhead() {
    return false;
  }

  @Override
  public final boolean acceptsPadding() {
    return true;
  }

  @Override
  public final Encoder encoder() {
    return encoder;
  }

  @Override
  public final NDArray outputs(Observations observations) {
    return distribution.toPolicyOutputs(actor.infer(encoder.infer(observations)));
  }

  @Override
  public final void startFrom(float[] weights) {
    actor.parameters().load(weights);
  }

  @Override
  public final ActionSelector export(Stage stage, List<Layer> layers, Map<String, Tensor> tensors) {
    actor.export(layers, tensors);
    return distribution.exportActionSelector(layers, /* uniform= */ false);
  }
}
