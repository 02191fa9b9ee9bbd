package dev.freshet.learning.compute.cpu;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.nn.ConvNetSpec;
import dev.freshet.policy.layers.InputLayer;
import java.util.Iterator;
import java.util.function.Supplier;

/** An image encoder on the CPU kernels. */
final class CpuConvNet extends Network {
  private final Workspace workspace;
  private final ConvolutionStack convolutions;
  private final DenseLayer dense;
  private final ParameterSlice normScale;
  private final ParameterSlice normShift;
  private final Matrix normEpsilon;

  CpuConvNet(Workspace workspace, ConvNetSpec spec, Parameters parameters) {
    super(spec, parameters);
    this.workspace = workspace;
    Iterator<ParameterSlice> slices =
        ParameterSlice.splitParameters(workspace, spec, parameters).iterator();
    convolutions = new ConvolutionStack(workspace, spec, slices);
    dense = new DenseLayer(workspace, slices.next(), slices.next(), /* activation= */ null);
    normScale = slices.next();
    normShift = slices.next();
    normEpsilon = workspace.createConstantRow((float) InputLayer.LayerNorm.EPSILON);
  }

  @Override
  protected NDArray forward(NDArray input, GradientScope scope) {
    boolean isTrained = scope.includesParameters;
    Supplier<HeapMatrix> projection =
        () -> dense.forward(convolutions.forward(input, scope), isTrained);
    Matrix features =
        scope == GradientScope.NONE
            ? workspace.inferInScope((int) input.getShape().get(0), getSpec().outputs(), projection)
            : projection.get();
    Matrix centered = features.sub(features.averageEachRow());
    Matrix normalized = centered.div(centered.square().averageEachRow().add(normEpsilon).sqrt());
    return normalized
        .mul(normScale.toRow(isTrained))
        .add(normShift.toRow(isTrained))
        .tanh()
        .toTensor();
  }
}
