package dev.freshet.learning.compute;

import dev.freshet.learning.compute.nn.Activation;
import dev.freshet.learning.compute.nn.LayerCompiler;
import dev.freshet.learning.compute.nn.NetworkSpec;
import dev.freshet.learning.compute.nn.TensorNames;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.policy.layers.Layer;
import java.util.ArrayList;
import java.util.List;

/**
 * The architecture of a multilayer perceptron.
 *
 * @param inputs the number of input features
 * @param hidden the size of each hidden layer
 * @param outputs the number of outputs
 * @param layerNorm whether layer normalization precedes each activation; such a network cannot be
 *     exported, so only a critic may use it
 * @param gain the factor by which the output layer's initial weights are scaled
 * @param activation the nonlinearity after each hidden layer
 * @param orthogonalInit whether the initial weights are orthogonal and the initial biases are 0
 */
public record Mlp(
    int inputs,
    List<Integer> hidden,
    int outputs,
    boolean layerNorm,
    double gain,
    Activation activation,
    boolean orthogonalInit)
    implements NetworkSpec {
  /** Creates an MLP with ReLU activations and PyTorch's default initialization. */
  public Mlp(int inputs, List<Integer> hidden, int outputs) {
    this(inputs, hidden, outputs, false, 1, Activation.RELU, false);
  }

  public Mlp withGain(double outputGain) {
    return new Mlp(inputs, hidden, outputs, layerNorm, outputGain, activation, orthogonalInit);
  }

  public Mlp withInputs(int inputCount) {
    return new Mlp(inputCount, hidden, outputs, layerNorm, gain, activation, orthogonalInit);
  }

  public Mlp withLayerNorm(boolean hasLayerNorm) {
    return new Mlp(inputs, hidden, outputs, hasLayerNorm, gain, activation, orthogonalInit);
  }

  public int getLayerCount() {
    return hidden.size() + 1;
  }

  public int getInputSize(int layer) {
    return layer == 0 ? inputs : hidden.get(layer - 1);
  }

  public int getOutputSize(int layer) {
    return layer == hidden.size() ? outputs : hidden.get(layer);
  }

  @Override
  public List<ParameterSpec> getParameterSpecs() {
    List<ParameterSpec> specs = new ArrayList<>();
    for (int l = 0; l < getLayerCount(); l++) {
      specs.addAll(getDenseSpecs(l));
      if (layerNorm && l < hidden.size()) {
        specs.addAll(ParameterSpec.forLayerNorm(TensorNames.NORM_LAYER + l, getOutputSize(l)));
      }
    }
    return specs;
  }

  private List<ParameterSpec> getDenseSpecs(int layer) {
    String name = TensorNames.DENSE_LAYER + layer;
    Integer[] shape = {getOutputSize(layer), getInputSize(layer)};
    boolean isOutput = layer == hidden.size();
    if (orthogonalInit) {
      return ParameterSpec.forOrthogonalLayer(
          name, isOutput ? gain : ParameterSpec.HIDDEN_GAIN, shape);
    }
    double scale = isOutput ? gain : 1;
    return ParameterSpec.forAffineLayer(name, shape).stream()
        .map(spec -> new ParameterSpec(spec.name(), spec.shape(), 0, scale * spec.bound()))
        .toList();
  }

  @Override
  public List<Layer> toLayers() {
    if (layerNorm) {
      throw new IllegalStateException(
          "cannot export an MLP with layerNorm=true: policy files have no standalone ReLU layer");
    }
    List<Layer> layers = new ArrayList<>();
    for (int layer = 0; layer < hidden.size(); layer++) {
      layers.addAll(
          switch (activation) {
            case RELU -> List.of(createDenseLayer(layer, true));
            case TANH -> List.of(createDenseLayer(layer, false), new Layer.Tanh());
          });
    }
    layers.add(createDenseLayer(hidden.size(), false));
    return layers;
  }

  @Override
  public LayerCompiler.Operation compileWith(LayerCompiler compiler) {
    if (!layerNorm) {
      return compiler.compileLayers(toLayers());
    }
    LayerCompiler.Operation network = compiler.compileLayers(List.of(createDenseLayer(0, false)));
    for (int layer = 1; layer < getLayerCount(); layer++) {
      Layer norm = new InputLayer.LayerNorm(TensorNames.NORM_LAYER + (layer - 1));
      network =
          network
              .andThen(compiler.compileLayers(List.of(norm)))
              .andThen(
                  switch (activation) {
                    case RELU -> LayerCompiler.Operation.RELU;
                    case TANH -> compiler.compileLayers(List.of(new Layer.Tanh()));
                  })
              .andThen(compiler.compileLayers(List.of(createDenseLayer(layer, false))));
    }
    return network;
  }

  private Layer createDenseLayer(int layer, boolean relu) {
    return new Layer.Dense(TensorNames.DENSE_LAYER + layer, getOutputSize(layer), relu);
  }
}
