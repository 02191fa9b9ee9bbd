package dev.freshet.learning.compute;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.nn.NetworkSpec;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A network from {@code [rows, inputs]} to {@code [rows, outputs]}. */
public abstract class Network {
  private final NetworkSpec spec;
  private final Parameters parameters;

  /** The tensors for which a forward pass records gradients. */
  public enum GradientScope {
    NONE(false, false),
    INPUT(true, false),
    PARAMETERS(false, true),
    BOTH(true, true);

    public final boolean includesInput;
    public final boolean includesParameters;

    GradientScope(boolean includesInput, boolean includesParameters) {
      this.includesInput = includesInput;
      this.includesParameters = includesParameters;
    }

    /** Returns the scope of a trained layer whose input comes from {@code encoder}. */
    public static GradientScope forTraining(Encoder encoder) {
      return encoder.parameters().isEmpty() ? PARAMETERS : BOTH;
    }
  }

  protected Network(NetworkSpec spec, Parameters parameters) {
    this.spec = spec;
    this.parameters = parameters;
  }

  /** Computes outputs, and records the gradients in {@code scope} for the next loss. */
  protected abstract NDArray forward(NDArray input, GradientScope scope);

  protected Matrix forward(Matrix input, GradientScope scope) {
    return (scope.includesInput ? input : input.stopGradient())
        .applyTensorFunction(tensor -> forward(tensor, scope), scope.includesParameters);
  }

  /** Computes outputs without recording gradients. */
  public NDArray infer(NDArray input) {
    return forward(input, GradientScope.NONE);
  }

  /** See {@link #infer(NDArray)}. */
  public Matrix infer(Matrix input) {
    return forward(input, GradientScope.NONE);
  }

  /** Computes outputs through which the next loss backpropagates to {@code input} only. */
  public NDArray forwardWithInputGradient(NDArray input) {
    return forward(input, GradientScope.INPUT);
  }

  /** See {@link #forwardWithInputGradient(NDArray)}. */
  public Matrix forwardWithInputGradient(Matrix input) {
    return forward(input, GradientScope.INPUT);
  }

  /** Computes outputs through which the next loss backpropagates to the parameters only. */
  public NDArray train(NDArray input) {
    return forward(input, GradientScope.PARAMETERS);
  }

  /** See {@link #train(NDArray)}. */
  public Matrix train(Matrix input) {
    return forward(input, GradientScope.PARAMETERS);
  }

  /**
   * Computes outputs through which the next loss backpropagates to the parameters and to the
   * encoder.
   *
   * @param input a tensor derived from {@link Encoder#train}
   * @param encoder the encoder that produced the features
   */
  public NDArray train(NDArray input, Encoder encoder) {
    return forward(input, GradientScope.forTraining(encoder));
  }

  /** See {@link #train(NDArray, Encoder)}. */
  public Matrix train(Matrix input, Encoder encoder) {
    return forward(input, GradientScope.forTraining(encoder));
  }

  public NetworkSpec getSpec() {
    return spec;
  }

  public Parameters parameters() {
    return parameters;
  }

  /** Appends this network to the {@code layers} and {@code tensors} of a policy file. */
  public void export(List<Layer> layers, Map<String, Tensor> tensors) {
    layers.addAll(spec.toLayers());
    spec.exportTensors(parameters, tensors);
  }

  /** Adds this network's tensors to those of a policy file, with {@code prefix} on each name. */
  public void exportTensors(String prefix, Map<String, Tensor> tensors) {
    Map<String, Tensor> own = new HashMap<>();
    spec.exportTensors(parameters, own);
    own.forEach((name, tensor) -> tensors.put(prefix + name, tensor));
  }

  /** Loads the tensors that {@link #exportTensors} added with {@code prefix}. */
  public void loadTensors(String prefix, Map<String, Tensor> tensors) {
    Map<String, Tensor> own = new HashMap<>();
    tensors.forEach((name, tensor) -> {
      if (name.startsWith(prefix)) {
        own.put(name.substring(prefix.length()), tensor);
      }
    });
    spec.loadTensors(parameters, own);
  }
}
