package dev.freshet.learning.compute.cpu;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.nn.ParameterLayout;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.List;

/** One tensor of a flat parameter vector, and the same range of that vector's gradient. */
final class ParameterSlice {
  final FloatBuffer values;

  private final Workspace workspace;
  private final FlatGradient flatGradient;
  private final FloatBuffer gradient;
  private boolean hasGradient;

  /** The gradient of a whole vector, which a backward pass writes slice by slice. */
  private record FlatGradient(Parameters parameters, NDArray tensor, List<ParameterSlice> slices) {}

  private ParameterSlice(Workspace workspace, FlatGradient flatGradient, int offset, int size) {
    this.workspace = workspace;
    this.flatGradient = flatGradient;
    values = Workspace.getBuffer(flatGradient.parameters().values()).slice(offset, size);
    gradient = Workspace.getBuffer(flatGradient.tensor()).slice(offset, size);
  }

  /**
   * Returns a slice for each tensor of {@code layout}. A backward pass must write to all of them.
   */
  static List<ParameterSlice> splitParameters(
      Workspace workspace, ParameterLayout layout, Parameters parameters) {
    return splitParameters(
        workspace,
        layout.getParameterSpecs().stream()
            .map(ParameterLayout.ParameterSpec::getElementCount)
            .toList(),
        parameters);
  }

  private static List<ParameterSlice> splitParameters(
      Workspace workspace, List<Long> sizes, Parameters parameters) {
    FlatGradient flat =
        new FlatGradient(parameters, parameters.values().zerosLike(), new ArrayList<>());
    int offset = 0;
    for (long elementCount : sizes) {
      int size = Math.toIntExact(elementCount);
      flat.slices().add(new ParameterSlice(workspace, flat, offset, size));
      offset += size;
    }
    return flat.slices();
  }

  /** Returns one slice of the whole vector. */
  static ParameterSlice wrapVector(Workspace workspace, Parameters parameters) {
    return splitParameters(workspace, List.of(parameters.values().size()), parameters).getFirst();
  }

  /** Copies the values to an array of {@code arrays}. */
  float[] readValues(ArrayPool arrays) {
    float[] copy = arrays.allocate(1, values.capacity());
    values.get(0, copy, 0, values.capacity());
    return copy;
  }

  /**
   * Returns the values as one row, through which the gradient reaches this slice if {@code
   * isTrained}.
   */
  HeapMatrix toRow(boolean isTrained) {
    HeapMatrix row = new HeapMatrix(workspace, readValues(workspace.arrays), 1, values.capacity());
    if (isTrained) {
      row.addBackwardHook(rowGradient -> addGradient(rowGradient.data));
    }
    return row;
  }

  /** Adds the start of {@code term} to the gradient of the current loss. */
  void addGradient(float[] term) {
    openGradient().add(0, term, values.capacity(), workspace.arrays);
  }

  /**
   * Adds one term to the gradient. Several threads may write disjoint parts, which must cover it.
   */
  @FunctionalInterface
  interface GradientWriter {
    /** Adds the first {@code size} elements of {@code part} at {@code offset}. */
    void add(int offset, float[] part, int size, ArrayPool scratch);
  }

  /** Returns the writer of the next term. The first term of each loss overwrites the gradient. */
  GradientWriter openGradient() {
    if (workspace.tape.registerGradient(flatGradient.parameters(), flatGradient.tensor())) {
      flatGradient.slices().forEach(slice -> slice.hasGradient = false);
    }
    if (!hasGradient) {
      hasGradient = true;
      return (offset, part, size, scratch) -> gradient.put(offset, part, 0, size);
    }
    return (offset, part, size, scratch) -> {
      float[] sum = scratch.allocate(1, size);
      gradient.get(offset, sum, 0, size);
      Elementwise.add(sum, part, sum, 0, size);
      gradient.put(offset, sum, 0, size);
    };
  }
}
