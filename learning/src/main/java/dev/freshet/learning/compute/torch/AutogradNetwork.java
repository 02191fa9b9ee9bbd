package dev.freshet.learning.compute.torch;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.nn.LayerCompiler;
import dev.freshet.learning.compute.nn.NetworkSpec;

/** A network that runs as DJL operations on one device, and is differentiated by autograd. */
public final class AutogradNetwork extends Network {
  private final LayerCompiler.Operation layers;

  public AutogradNetwork(NetworkSpec spec, Parameters parameters) {
    super(spec, parameters);
    layers = LayerCompiler.compileNetwork(spec, parameters.values().getManager());
  }

  @Override
  protected NDArray forward(NDArray input, GradientScope scope) {
    return applyLayers(
        scope.includesParameters ? parameters().train() : parameters().values(),
        scope.includesInput ? input : input.stopGradient());
  }

  /** Runs the forward pass with the flat {@code weights} as the parameters. */
  NDArray applyLayers(NDArray weights, NDArray input) {
    return layers.apply(input, getSpec().splitTensors(weights));
  }
}
