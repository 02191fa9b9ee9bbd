package dev.freshet.learning.algorithms.iql;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.ParameterNames;
import dev.freshet.learning.algorithms.critic.CriticEnsemble;
import dev.freshet.learning.algorithms.critic.ValueScale;
import dev.freshet.learning.algorithms.math.ActionDistribution;
import dev.freshet.learning.compute.Encoder;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.Optimizer;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/**
 * Implicit Q-learning (Kostrikov et al., "Offline Reinforcement Learning with Implicit Q-Learning",
 * 2021). It evaluates the critics only at logged actions. All three losses use the parameters from
 * before the update, and only the critics train the encoder.
 */
final class Iql implements Agent {
  private static final float MAX_WEIGHT = 100;
  private static final float MIN_ADVANTAGE_SCALE = 1e-8f;

  /** Persisted in policy files. */
  private static final String VALUE_TENSOR_PREFIX = ParameterNames.VALUE + "/";

  private final boolean normalizeAdvantages;
  private final Trainer trainer;
  private final Encoder encoder;
  private final Network actor;
  private final Network value;
  private final CriticEnsemble critics;
  private final ValueScale valueScale;
  private final Optimizer valueOptimizer;
  private final Optimizer actorOptimizer;
  private final ActionDistribution distribution;
  private final Matrix zero;
  private final Matrix positiveErrorWeight;
  private final Matrix negativeErrorWeight;
  private final Matrix beta;
  private final Matrix maxLogWeight;
  private final Matrix minAdvantageScale;

  Iql(IqlSettings settings, Trainer trainer) {
    this.trainer = trainer;
    normalizeAdvantages = settings.normalizeAdvantages();
    encoder = settings.common().encoding().build(trainer, ParameterNames.ENCODER);
    actor = trainer.network(ParameterNames.ACTOR, settings.policyNetwork());
    value = trainer.network(ParameterNames.VALUE, settings.getValueNetwork());
    Optimizer.Regularization regularization = settings.common().regularization();
    critics = new CriticEnsemble(settings.critics(), regularization, encoder, trainer);
    valueScale = new ValueScale(trainer);
    valueOptimizer =
        trainer.adam(ParameterNames.VALUE, regularization, List.of(value.parameters()));
    actorOptimizer =
        trainer.adam(ParameterNames.ACTOR, regularization, List.of(actor.parameters()));
    distribution = ActionDistribution.forSpace(settings.actionSpace(), trainer);
    zero = trainer.createConstantRow(0);
    positiveErrorWeight = trainer.createConstantRow((float) settings.expectile());
    negativeErrorWeight = trainer.createConstantRow((float) (1 - settings.expectile()));
    beta = trainer.createConstantRow((float) settings.beta());
    maxLogWeight = trainer.createConstantRow((float) StrictMath.log(MAX_WEIGHT));
    minAdvantageScale = trainer.createConstantRow(MIN_ADVANTAGE_SCALE);
  }

  @Override
  public Supplier<NDArray> update(Batch batch) {
    Matrix scale = valueScale.updateFactor(batch);
    Matrix nextValues =
        value.infer(trainer.toMatrix(encoder.infer(batch.nextObservations()))).mul(scale);
    Matrix features = trainer.toDifferentiableMatrix(encoder.train(batch.observations()));
    Matrix criticInput =
        distribution.normalizeElements(batch).map(features::concatColumns).orElse(features);
    UnaryOperator<Matrix> selectOutputs = distribution.createValueSelector(batch);
    UnaryOperator<Matrix> selectValues = outputs -> selectOutputs.apply(outputs).mul(scale);
    Matrix sampleWeights = trainer.toMatrix(batch.weights());
    // Gradients then do not depend on the scale of the rewards.
    Matrix errorWeights = sampleWeights.div(scale.square());
    Matrix tdErrors =
        critics.minimizeTdError(batch, criticInput, selectValues, nextValues, errorWeights);

    Matrix qValues =
        critics.getTargets().stream()
            .map(target -> selectValues.apply(target.infer(criticInput)))
            .reduce(Matrix::minimum)
            .orElseThrow();
    Matrix advantages = qValues.sub(value.train(features).mul(scale));
    valueOptimizer.minimize(computeExpectileLosses(advantages).mul(errorWeights).mean());

    Matrix actionWeights = computeActionWeights(advantages.stopGradient()).mul(sampleWeights);
    actorOptimizer.minimize(
        distribution
            .computeRegressionLosses(actor.train(features), batch)
            .mul(actionWeights)
            .mean());
    critics.updateTargets();
    return () -> tdErrors.stopGradient().abs().averageEachRow().toTensor();
  }

  private Matrix computeExpectileLosses(Matrix errors) {
    return errors
        .maximum(zero)
        .square()
        .mul(positiveErrorWeight)
        .add(errors.minimum(zero).square().mul(negativeErrorWeight));
  }

  private Matrix computeActionWeights(Matrix advantages) {
    Matrix scaled =
        normalizeAdvantages
            ? advantages.div(advantages.square().mean().sqrt().maximum(minAdvantageScale))
            : advantages;
    return scaled.mul(beta).minimum(maxLogWeight).exp();
  }

  @Override
  public Encoder encoder() {
    return encoder;
  }

  @Override
  public NDArray outputs(Observations observations) {
    return distribution.toPolicyOutputs(actor.infer(encoder.infer(observations)));
  }

  @Override
  public void startFrom(float[] weights) {
    actor.parameters().load(weights);
  }

  @Override
  public void loadCritics(Map<String, Tensor> tensors) {
    critics.loadTensors(tensors, /* outputFactor= */ 1);
    value.loadTensors(VALUE_TENSOR_PREFIX, tensors);
    valueScale.loadTensor(tensors);
  }

  /** Also exports the critics and the value function, from which fine-tuning starts. */
  @Override
  public ActionSelector export(Stage stage, List<Layer> layers, Map<String, Tensor> tensors) {
    actor.export(layers, tensors);
    critics.exportTensors(tensors);
    valueScale.exportTensor(tensors);
    value.exportTensors(VALUE_TENSOR_PREFIX, tensors);
    return distribution.exportActionSelector(layers, /* uniform= */ false);
  }
}
