package dev.freshet.learning.algorithms.sac;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.LogStdInitializer;
import dev.freshet.learning.algorithms.MetricNames;
import dev.freshet.learning.algorithms.ParameterNames;
import dev.freshet.learning.algorithms.SettingsCompatibility;
import dev.freshet.learning.algorithms.critic.CriticEnsemble;
import dev.freshet.learning.algorithms.critic.ValueScale;
import dev.freshet.learning.algorithms.math.ActionDistribution;
import dev.freshet.learning.algorithms.math.ActionSample;
import dev.freshet.learning.compute.Encoder;
import dev.freshet.learning.compute.Metric;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.Optimizer;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Adam;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.backend.NetworkSubset;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * Soft actor-critic with a learned temperature (Haarnoja et al., "Soft Actor-Critic Algorithms and
 * Applications", 2018), and an ensemble of critics (Ball et al., "Efficient Online Reinforcement
 * Learning with Offline Data", 2023). Only the critics train the encoder. Critics take normalized
 * box elements, and {@link ActionSample} describes their outputs.
 */
final class Sac implements Agent {
  /** The update also trains the actor and the temperature. */
  private static final int ACTOR_VARIANT = 1;

  /** The update leaves the policy, and so also the encoder, unchanged. */
  private static final int WARMUP_VARIANT = 2;

  private SacSettings settings;
  private boolean hasPreparedInputs;
  private boolean isFineTuning;
  private Optional<PolicyAnchor> anchor = Optional.empty();
  private final Trainer trainer;
  private final Encoder encoder;
  private final Network actor;
  private final CriticEnsemble critics;
  private final NetworkSubset targetSubset;
  private final Matrix criticCount;
  private final Matrix zero;
  private final Parameters logTemperature;
  private final Supplier<Matrix> trainedLogTemperature;
  private final Optimizer actorOptimizer;
  private final Optimizer temperatureOptimizer;
  private final ActionDistribution distribution;
  private final NDArray targetEntropy;
  private final Metric actorMetric;

  Sac(SacSettings settings, Trainer trainer) {
    this.settings = settings;
    this.trainer = trainer;
    encoder = settings.common().encoding().build(trainer, ParameterNames.ENCODER);
    actor = trainer.network(ParameterNames.ACTOR, settings.policyNetwork());
    settings
        .entropy()
        .logStdInit()
        .ifPresent(logStd ->
            LogStdInitializer.initializeLogStd(actor, settings.getElementCount(), logStd));
    Optimizer.Regularization regularization = settings.common().regularization();
    critics = new CriticEnsemble(settings.critics(), regularization, encoder, trainer);
    targetSubset = trainer.createSubset(critics.getTargets(), settings.targetSubsetSize());
    criticCount = trainer.createConstantRow(settings.critics().count());
    zero = trainer.createConstantRow(0);
    float[] initial = createLogTemperatures(settings.entropy().initialTemperature());
    logTemperature = trainer.parameters(ParameterNames.LOG_TEMPERATURE, initial);
    trainedLogTemperature = trainer.createTrainedRow(logTemperature);
    actorOptimizer =
        trainer.adam(ParameterNames.ACTOR, regularization, List.of(actor.parameters()));
    temperatureOptimizer =
        trainer.adam(
            ParameterNames.TEMPERATURE_OPTIMIZER,
            Optimizer.Regularization.NONE,
            List.of(logTemperature));
    distribution = ActionDistribution.forSpace(settings.actionSpace(), trainer);
    targetEntropy = trainer.constant(getTargetEntropies(settings));
    actorMetric =
        trainer.registerMetric(
            List.of(MetricNames.ENTROPY, MetricNames.TEMPERATURE, MetricNames.DISCRETE_TEMPERATURE)
                .subList(0, 1 + initial.length),
            Adam.SMOOTHING_WINDOW);
  }

  private float[] createLogTemperatures(double temperature) {
    float[] values = new float[settings.entropy().targets().size()];
    Arrays.fill(values, (float) Math.log(temperature));
    return values;
  }

  private static float[] getTargetEntropies(SacSettings settings) {
    FloatBuffer targets = FloatBuffer.allocate(settings.entropy().targets().size());
    settings.entropy().targets().forEach(entropy -> targets.put(entropy.floatValue()));
    return targets.array();
  }

  @Override
  public boolean reconfigure(Algorithm algorithm) {
    if (!(algorithm instanceof SacSettings next)
        || !SettingsCompatibility.hasSameStructure(settings, next)
        || next.targetSubsetSize() != settings.targetSubsetSize()
        || (isFineTuning && !next.fineTuning().equals(settings.fineTuning()))) {
      return false;
    }
    settings = next;
    critics.reconfigure(next.critics(), next.common().regularization());
    actorOptimizer.setRegularization(next.common().regularization());
    Parameters.copyInPlace(targetEntropy, getTargetEntropies(next));
    return true;
  }

  @Override
  public int getUpdateVariant(long version) {
    if (isFineTuning && version < settings.fineTuning().criticWarmupUpdates()) {
      return WARMUP_VARIANT;
    }
    return (version + 1) % settings.updatesPerActorUpdate() == 0 ? ACTOR_VARIANT : 0;
  }

  @Override
  public List<Integer> noise() {
    int elementCount = settings.getElementCount();
    return Collections.nCopies(elementCount == 0 ? 0 : 2, elementCount);
  }

  @Override
  public Supplier<NDArray> update(Batch batch) {
    // An agent that delegates to this one may call only update.
    if (!hasPreparedInputs) {
      prepareInputs(batch);
    }
    hasPreparedInputs = false;
    Matrix temperature = trainer.toMatrix(logTemperature.values()).exp();
    Matrix nextValues = computeNextValues(batch, temperature);
    int variant = getUpdateVariant(batch.version());
    Matrix encoded = trainer.toDifferentiableMatrix(encoder.train(batch.observations()));
    // The critics' optimizer needs a gradient for the encoder, which this makes 0.
    Matrix features =
        variant == WARMUP_VARIANT ? encoded.mul(zero).add(encoded.stopGradient()) : encoded;
    Matrix criticInput =
        distribution.normalizeElements(batch).map(features::concatColumns).orElse(features);
    Matrix tdErrors =
        critics.minimizeTdError(
            batch,
            criticInput,
            distribution.createValueSelector(batch),
            nextValues,
            trainer.toMatrix(batch.weights()));

    if (variant == ACTOR_VARIANT) {
      updateActorAndTemperature(features.stopGradient(), batch, temperature);
    }
    critics.updateTargets();
    return () -> tdErrors.stopGradient().abs().averageEachRow().toTensor();
  }

  private Matrix computeNextValues(Batch batch, Matrix temperature) {
    Matrix features = trainer.toMatrix(encoder.infer(batch.nextObservations()));
    ActionSample sample =
        distribution.sampleAction(
            actor.infer(features), () -> trainer.toMatrix(batch.noise().get(0)));
    Matrix criticInput = sample.normalized().map(features::concatColumns).orElse(features);
    Matrix nextValue = sample.computeMinimumValue(targetSubset.infer(criticInput));
    return settings.entropy().backup()
        ? nextValue.sub(sample.computeEntropyCost(temperature))
        : nextValue;
  }

  private void updateActorAndTemperature(Matrix features, Batch batch, Matrix temperature) {
    Matrix outputs = actor.train(features);
    ActionSample sample =
        distribution.sampleAction(outputs, () -> trainer.toMatrix(batch.noise().get(1)));
    Optional<Matrix> criticInput = sample.normalized().map(features::concatColumns);
    List<Matrix> criticOutputs =
        critics.getCritics().stream()
            .map(critic ->
                criticInput.isPresent()
                    ? critic.forwardWithInputGradient(criticInput.get())
                    : critic.infer(features))
            .toList();
    Matrix values =
        settings.critics().count() == settings.targetSubsetSize()
            ? sample.computeMinimumValue(criticOutputs)
            : sample.computeExpectation(
                criticOutputs.stream().reduce(Matrix::add).orElseThrow().div(criticCount));
    Matrix loss = sample.computeEntropyCost(temperature).sub(values).mean();
    actorOptimizer.minimize(
        anchor
            .map(present -> loss.add(present.computePenalty(features, outputs, values)))
            .orElse(loss));
    anchor.ifPresent(PolicyAnchor::updateAverage);
    Matrix entropyError =
        sample.logProbs().stopGradient().add(trainer.toMatrix(targetEntropy)).neg();
    temperatureOptimizer.minimize(trainedLogTemperature.get().mul(entropyError).mean());
    recordActorMetric(sample.logProbs().stopGradient(), temperature);
  }

  private void recordActorMetric(Matrix logProbs, Matrix temperature) {
    List<Matrix> values = new ArrayList<>(List.of(logProbs.sumEachRow().neg()));
    for (int column = 0; column < temperature.getColumnCount(); column++) {
      values.add(temperature.sliceColumns(column, column + 1));
    }
    actorMetric.recordMeans(values);
  }

  @Override
  public void prepareInputs(Batch batch) {
    List<Integer> indices =
        new ArrayList<>(IntStream.range(0, settings.critics().count()).boxed().toList());
    while (indices.size() > settings.targetSubsetSize()) {
      indices.remove(/* index */ batch.random().nextInt(indices.size()));
    }
    targetSubset.selectNetworks(indices);
    hasPreparedInputs = true;
  }

  @Override
  public Encoder encoder() {
    return encoder;
  }

  @Override
  public NDArray outputs(Observations observations) {
    return actor.infer(encoder.infer(observations));
  }

  @Override
  public void startFrom(float[] weights) {
    actor.parameters().load(weights);
    settings
        .fineTuning()
        .temperature()
        .map(this::createLogTemperatures)
        .ifPresent(logTemperature::load);
  }

  @Override
  public void enableFineTuning() {
    isFineTuning = true;
    actorOptimizer.setRateFactor(settings.fineTuning().actorRateFactor());
    if (anchor.isEmpty() && settings.fineTuning().anchorWeight() > 0) {
      anchor = Optional.of(new PolicyAnchor(settings, actor, trainer));
    }
  }

  @Override
  public void loadCritics(Map<String, Tensor> tensors) {
    critics.loadTensors(tensors, ValueScale.readFactor(tensors));
  }

  @Override
  public ActionSelector export(Stage stage, List<Layer> layers, Map<String, Tensor> tensors) {
    actor.export(layers, tensors);
    return distribution.exportActionSelector(
        layers, stage.untrained() && settings.entropy().logStdInit().isEmpty());
  }
}
