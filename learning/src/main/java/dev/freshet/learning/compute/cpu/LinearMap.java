package dev.freshet.learning.compute.cpu;

import dev.freshet.learning.compute.cpu.ParameterSlice.GradientWriter;
import dev.freshet.learning.compute.gemm.Block;
import dev.freshet.learning.compute.gemm.Gemm;
import org.jspecify.annotations.Nullable;

/**
 * A weight matrix of shape {@code [outputCount, inputCount]} at {@code offset} in a parameter
 * slice.
 */
final class LinearMap {
  /** The cost of loading one weight, in multiplications of equal duration. */
  private static final long LOAD_COST = 32;

  final Gemm.Weights weights;
  final int outputCount;
  final int inputCount;

  private final Workspace workspace;
  private final int offset;

  LinearMap(
      Workspace workspace, ParameterSlice slice, int offset, int outputCount, int inputCount) {
    this.workspace = workspace;
    this.offset = offset;
    this.outputCount = outputCount;
    this.inputCount = inputCount;
    weights =
        workspace.gemm.bindWeights(
            slice.values.slice(offset, getWeightCount()), outputCount, inputCount);
  }

  int getWeightCount() {
    return outputCount * inputCount;
  }

  /** Reads the current parameters. Call before the products of each forward pass. */
  void loadWeights(boolean includesBackward) {
    workspace.workers.forEachRange(
        outputCount,
        Gemm.LOAD_ALIGNMENT,
        LOAD_COST * getWeightCount(),
        (from, to, scratch) -> weights.load(from, to, includesBackward));
  }

  /**
   * Computes the gradient of the weights in parallel, and passes it to {@code writer}. A {@code
   * biasWriter} receives the gradient of a bias with one element for each output.
   */
  void writeGradient(
      Block outputGradient,
      Block input,
      GradientWriter writer,
      @Nullable GradientWriter biasWriter) {
    long cost = (long) input.rowCount() * getWeightCount();
    // Each task packs the whole input, so there is one for each thread.
    workspace.workers.forEachRange(
        outputCount,
        Math.ceilDiv(outputCount, workspace.workers.getThreadCount(cost)),
        cost,
        (from, to, scratch) -> {
          Block part =
              new Block(scratch.allocate(to - from, inputCount), to - from, inputCount).clear();
          Block columns = outputGradient.sliceColumns(from, to);
          workspace.gemm.addWeightGradient(columns, input, part);
          writer.add(offset + from * inputCount, part.data(), part.getEnd(), scratch);
          if (biasWriter != null) {
            biasWriter.add(
                offset / inputCount + from,
                Elementwise.sumRows(columns, scratch),
                to - from,
                scratch);
          }
        });
  }
}
