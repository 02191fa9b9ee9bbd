package dev.freshet.client.actor;

import dev.freshet.client.Topics;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.schemas.InputException;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;

/** Supplies predictors that run in this process, on weights from the weights topic. */
record LocalPredictorSource(Topics topics, InputLayer.Script.Runner runner)
    implements PredictorSubscription.Source {
  /** Forwards to {@code delegate}, and stores its failure to bind a module in {@code failure}. */
  record MonitoredRunner(
      InputLayer.Script.Runner delegate, String policy, AtomicReference<InputException> failure)
      implements InputLayer.Script.Runner {
    @Override
    public UnaryOperator<float[]> bind(InputLayer.Script layer, Map<String, Tensor> tensors) {
      try {
        return delegate.bind(layer, tensors);
      } catch (InputException e) {
        failure.set(
            new InputException("cannot act on policy " + policy + ": " + e.getMessage(), e));
        throw e;
      }
    }

    @Override
    public UnaryOperator<float[]> bindConvolution(
        InputLayer.Conv layer, int channelCount, float[] weight, float[] bias) {
      return delegate.bindConvolution(layer, channelCount, weight, bias);
    }
  }

  @Override
  public PredictorSubscription subscribe(String policy, Consumer<Predictor> listener) {
    return subscribeWithFiles(policy, (predictor, file) -> listener.accept(predictor));
  }

  /** Like {@link #subscribe}, and also passes the file of each predictor to {@code listener}. */
  PredictorSubscription subscribeWithFiles(
      String policy, BiConsumer<Predictor, PolicyFile> listener) {
    // An invalid record is skipped, but a missing TorchScript runner would fail every record, so
    // report it.
    AtomicReference<InputException> moduleFailure = new AtomicReference<>();
    InputLayer.Script.Runner monitoredRunner = new MonitoredRunner(runner, policy, moduleFailure);
    return new WeightsSubscriber(
        topics,
        policy,
        file -> listener.accept(TrialPredictor.bindWeightsRecord(file, monitoredRunner), file),
        moduleFailure);
  }
}
