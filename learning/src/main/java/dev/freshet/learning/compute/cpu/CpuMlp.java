package dev.freshet.learning.compute.cpu;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.backend.Matrix;
import java.util.List;
import java.util.stream.IntStream;

/** An MLP without layer normalization, on the CPU kernels. */
final class CpuMlp extends Network {
  private final Workspace workspace;
  private final List<DenseLayer> layers;

  CpuMlp(Workspace workspace, Mlp mlp, Parameters parameters) {
    super(mlp, parameters);
    this.workspace = workspace;
    List<ParameterSlice> slices = ParameterSlice.splitParameters(workspace, mlp, parameters);
    layers =
        IntStream.range(0, mlp.getLayerCount())
            .mapToObj(i ->
                new DenseLayer(
                    workspace,
                    slices.get(2 * i),
                    slices.get(2 * i + 1),
                    i < mlp.hidden().size() ? mlp.activation() : null))
            .toList();
  }

  @Override
  protected NDArray forward(NDArray input, GradientScope scope) {
    return forward(workspace.toMatrix(input, scope.includesInput), scope).toTensor();
  }

  @Override
  protected Matrix forward(Matrix input, GradientScope scope) {
    HeapMatrix x = (HeapMatrix) (scope.includesInput ? input : input.stopGradient());
    return scope == GradientScope.NONE
        ? workspace.inferInScope(x.getRowCount(), getSpec().outputs(), () -> applyLayers(x, false))
        : applyLayers(x, scope.includesParameters);
  }

  private HeapMatrix applyLayers(HeapMatrix input, boolean isTrained) {
    HeapMatrix activations = input;
    for (DenseLayer layer : layers) {
      activations = layer.forward(activations, isTrained);
    }
    return activations;
  }
}
