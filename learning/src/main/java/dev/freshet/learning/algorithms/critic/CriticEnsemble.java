package dev.freshet.learning.algorithms.critic;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.MetricNames;
import dev.freshet.learning.algorithms.ParameterNames;
import dev.freshet.learning.compute.Encoder;
import dev.freshet.learning.compute.Metric;
import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Optimizer;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.torch.DeviceToHost;
import dev.freshet.policy.format.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;

/** Critics and their target copies. The critics' loss also trains the encoder. */
public final class CriticEnsemble {
  private final Trainer trainer;
  private final Encoder encoder;
  private final List<Network> critics = new ArrayList<>();
  private final List<Network> targets = new ArrayList<>();
  private final Optimizer optimizer;
  private final NDArray tau;
  private final int outputLayerSize;
  private final Metric qValueMetric;

  public CriticEnsemble(
      CriticSettings settings,
      Optimizer.Regularization regularization,
      Encoder encoder,
      Trainer trainer) {
    this.trainer = trainer;
    this.encoder = encoder;
    for (int i = 0; i < settings.count(); i++) {
      critics.add(trainer.network(ParameterNames.CRITIC + i, settings.network()));
      targets.add(
          trainer.copy(ParameterNames.CRITIC + i + ParameterNames.TARGET_SUFFIX, critics.get(i)));
    }
    optimizer = trainer.adam(ParameterNames.CRITIC, regularization, encoder, critics);
    tau = trainer.constant((float) settings.tau());
    qValueMetric = trainer.metric(MetricNames.Q_VALUE);
    Mlp network = settings.network();
    outputLayerSize = (network.getInputSize(network.hidden().size()) + 1) * network.outputs();
  }

  public List<Network> getCritics() {
    return critics;
  }

  public List<Network> getTargets() {
    return targets;
  }

  /** Applies the mutable settings. */
  public void reconfigure(CriticSettings settings, Optimizer.Regularization regularization) {
    optimizer.setRegularization(regularization);
    Parameters.copyInPlace(tau, (float) settings.tau());
  }

  /**
   * Takes one optimizer step on the mean squared TD error of all critics.
   *
   * @param input the trained features, followed by the normalized box elements
   * @param selectValues maps a critic's outputs to the Q-values of the batch's actions
   * @param nextValues the value of each next observation
   * @param rowWeights the weight of each row's loss
   * @return the TD errors, with a column for each critic
   */
  public Matrix minimizeTdError(
      Batch batch,
      Matrix input,
      UnaryOperator<Matrix> selectValues,
      Matrix nextValues,
      Matrix rowWeights) {
    Matrix tdTargets =
        trainer.toMatrix(batch.rewards()).add(trainer.toMatrix(batch.discounts()).mul(nextValues));
    Matrix predictions =
        critics.stream()
            .map(critic -> critic.train(input, encoder))
            .map(selectValues)
            .reduce(Matrix::concatColumns)
            .orElseThrow();
    qValueMetric.recordMeans(List.of(predictions));
    Matrix tdErrors = predictions.sub(tdTargets);
    optimizer.minimize(tdErrors.square().mul(rowWeights).mean());
    return tdErrors;
  }

  public void updateTargets() {
    for (int i = 0; i < critics.size(); i++) {
      targets.get(i).parameters().polyakUpdate(critics.get(i).parameters(), tau);
    }
  }

  /** Adds the critics to the {@code tensors} of a policy file. */
  public void exportTensors(Map<String, Tensor> tensors) {
    for (int i = 0; i < critics.size(); i++) {
      critics.get(i).exportTensors(CriticSettings.getTensorPrefix(i), tensors);
    }
  }

  /**
   * Loads the critics among the {@code tensors} of a policy file, and multiplies their outputs by
   * {@code outputFactor}.
   */
  public void loadTensors(Map<String, Tensor> tensors, float outputFactor) {
    for (int i = 0; i < critics.size(); i++) {
      critics.get(i).loadTensors(CriticSettings.getTensorPrefix(i), tensors);
      float[] weights = DeviceToHost.readFloats(critics.get(i).parameters().values());
      for (int index = weights.length - outputLayerSize; index < weights.length; index++) {
        weights[index] *= outputFactor;
      }
      critics.get(i).parameters().load(weights);
      targets.get(i).parameters().copy(critics.get(i).parameters());
    }
  }
}
