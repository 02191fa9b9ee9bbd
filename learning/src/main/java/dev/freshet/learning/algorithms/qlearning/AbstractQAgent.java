package dev.freshet.learning.algorithms.qlearning;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.ActionSpaceErrors;
import dev.freshet.learning.algorithms.Agent;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.MetricNames;
import dev.freshet.learning.algorithms.ParameterNames;
import dev.freshet.learning.algorithms.SettingsCompatibility;
import dev.freshet.learning.compute.ColumnOps;
import dev.freshet.learning.compute.Encoder;
import dev.freshet.learning.compute.Metric;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.Optimizer;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;

/**
 * An online Q-network and its target network, optionally with a dueling head (Wang et al., 2016).
 */
public abstract class AbstractQAgent<S extends AbstractQAgent.Settings> implements Agent {
  final Trainer trainer;

  final Optimizer optimizer;
  final Metric qValueMetric;

  S settings;
  private final Encoder encoder;
  private final Encoder targetEncoder;
  private final Network online;
  private final Network target;

  /** The settings that all Q-learning algorithms have. */
  public interface Settings extends Algorithm {
    boolean dueling();

    long targetInterval();

    @Override
    default Map<String, Object> shape() {
      return Map.of("algorithm.dueling", dueling());
    }

    /**
     * Reads {@code loss}, and returns whether it is {@code robustLossName} instead of {@code mse}.
     * Only a robust loss should clip gradients by default: clipping scales down exactly the batches
     * that contain a rare, large reward, so the result is no longer a mean.
     */
    static boolean readRobustLossFlag(Section section, String robustLossName) {
      return section
          .getWithPreviousDefault(
              "loss", Setting.oneOf(List.of("mse", robustLossName)), "mse", robustLossName)
          .equals(robustLossName);
    }

    static int requireActionCount(Section section, Spaces spaces, String algorithmName) {
      if (!(spaces.action() instanceof Space.Discrete actions)) {
        throw ActionSpaceErrors.createError(section, algorithmName, "one discrete action", spaces);
      }
      return actions.count();
    }
  }

  AbstractQAgent(S settings, Trainer trainer) {
    this.settings = settings;
    this.trainer = trainer;
    encoder = settings.common().encoding().build(trainer, ParameterNames.ENCODER);
    targetEncoder =
        settings
            .common()
            .encoding()
            .build(trainer, ParameterNames.ENCODER + ParameterNames.TARGET_SUFFIX);
    targetEncoder.copy(encoder);
    online = trainer.network(ParameterNames.Q_NETWORK, settings.policyNetwork());
    target = trainer.copy(ParameterNames.Q_NETWORK + ParameterNames.TARGET_SUFFIX, online);
    optimizer =
        trainer.adam(
            ParameterNames.Q_NETWORK, settings.common().regularization(), encoder, List.of(online));
    qValueMetric = trainer.metric(MetricNames.Q_VALUE);
  }

  abstract ActionSelector getActionSelector(long version);

  /** Implements {@link #reconfigure} for settings of this agent's type. */
  final boolean replaceSettings(S next) {
    if (!SettingsCompatibility.hasSameStructure(settings, next)) {
      return false;
    }
    settings = next;
    optimizer.setRegularization(next.common().regularization());
    return true;
  }

  /** Computes trainable Q-values for the feature rows that {@code rowSelector} selects. */
  final Matrix computeOnlineValues(Observations observations, UnaryOperator<NDArray> rowSelector) {
    return toQValues(
        online.train(
            trainer.toDifferentiableMatrix(rowSelector.apply(encoder.train(observations))),
            encoder));
  }

  final Matrix computeTargetValues(Observations observations, UnaryOperator<NDArray> rowSelector) {
    return toQValues(
        target.infer(trainer.toMatrix(rowSelector.apply(targetEncoder.infer(observations)))));
  }

  final Matrix inferOnlineValues(Observations observations) {
    return toQValues(online.infer(trainer.toMatrix(encoder.infer(observations))));
  }

  /** Returns 1 if the update ends with a target copy. */
  @Override
  public final int getUpdateVariant(long version) {
    return (version + 1) % settings.targetInterval() == 0 ? 1 : 0;
  }

  /**
   * Copies the online parameters to the target once every target interval. Call after each
   * optimizer step.
   */
  final void updateTargetIfDue(Batch batch) {
    if (getUpdateVariant(batch.version()) != 0) {
      targetEncoder.copy(encoder);
      target.parameters().copy(online.parameters());
    }
  }

  private Matrix toQValues(Matrix head) {
    return settings.dueling() ? head.applyTensorFunction(ColumnOps::combineDuelingHead) : head;
  }

  @Override
  public final Encoder encoder() {
    return encoder;
  }

  @Override
  public final NDArray outputs(Observations observations) {
    return inferOnlineValues(observations).toTensor();
  }

  @Override
  public final void startFrom(float[] weights) {
    online.parameters().load(weights);
    target.parameters().load(weights);
    targetEncoder.copy(encoder);
  }

  @Override
  public final ActionSelector export(Stage stage, List<Layer> layers, Map<String, Tensor> tensors) {
    online.export(layers, tensors);
    if (settings.dueling()) {
      layers.add(new Layer.Dueling());
    }
    return getActionSelector(stage.version());
  }
}
