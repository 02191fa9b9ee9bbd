package dev.freshet.learning.algorithms.supervised;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.algorithms.ParameterNames;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/**
 * An agent that minimizes the weighted mean of a per-sample loss, and publishes its network's raw
 * outputs.
 */
abstract class PerSampleLossAgent<S extends Algorithm> extends SingleNetworkAgent<S> {
  PerSampleLossAgent(S settings, Trainer trainer) {
    super(settings, trainer, ParameterNames.TOTAL_LOSS_OPTIMIZER);
  }

  /** Returns a column tensor with the loss of each row. */
  abstract NDArray computeLosses(NDArray outputs, Batch batch);

  abstract ActionSelector getActionSelector(long version);

  @Override
  public final Supplier<NDArray> update(Batch batch) {
    NDArray losses =
        computeLosses(network.train(encoder.train(batch.observations()), encoder), batch);
    optimizer.minimize(losses.mul(batch.weights()).mean());
    return losses::stopGradient;
  }

  @Override
  public final NDArray outputs(Observations observations) {
    return network.infer(encoder.infer(observations));
  }

  @Override
  public final ActionSelector export(Stage stage, List<Layer> layers, Map<String, Tensor> tensors) {
    network.export(layers, tensors);
    return getActionSelector(stage.version());
  }
}
