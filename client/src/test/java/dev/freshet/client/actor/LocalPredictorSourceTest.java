package dev.freshet.client.actor;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.InputLayer;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;

class LocalPredictorSourceTest {
  @Test
  void monitoredRunnerUsesConvolutionOfItsDelegate() {
    UnaryOperator<float[]> kernel = image -> image;
    InputLayer.Script.Runner delegate =
        new InputLayer.Script.Runner() {
          @Override
          public UnaryOperator<float[]> bind(InputLayer.Script layer, Map<String, Tensor> tensors) {
            throw new UnsupportedOperationException();
          }

          @Override
          public UnaryOperator<float[]> bindConvolution(
              InputLayer.Conv layer, int channelCount, float[] weight, float[] bias) {
            return kernel;
          }
        };
    InputLayer.Conv layer = new InputLayer.Conv("conv", 1, 1, 1, 1, 1, 0);

    assertThat(
            new LocalPredictorSource.MonitoredRunner(delegate, "p", new AtomicReference<>())
                .bindConvolution(layer, 1, new float[1], new float[1]))
        .isSameAs(kernel);
  }
}
