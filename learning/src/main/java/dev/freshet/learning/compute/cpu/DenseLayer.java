package dev.freshet.learning.compute.cpu;

import dev.freshet.learning.compute.gemm.Block;
import dev.freshet.learning.compute.nn.Activation;
import org.jspecify.annotations.Nullable;

/**
 * An affine layer, optionally followed by an activation, whose rows are computed in parallel. With
 * an activation, only another dense layer may consume the output, because its gradient is
 * overwritten.
 */
final class DenseLayer {
  /** A narrower result is padded, so it costs as much as this many columns. */
  private static final long MIN_EFFECTIVE_WIDTH = 16;

  private final Workspace workspace;
  private final ParameterSlice weight;
  private final ParameterSlice bias;
  private final LinearMap linear;
  private final @Nullable Activation activation;
  private final long costPerRow;

  DenseLayer(
      Workspace workspace,
      ParameterSlice weight,
      ParameterSlice bias,
      @Nullable Activation activation) {
    this.workspace = workspace;
    this.weight = weight;
    this.bias = bias;
    this.activation = activation;
    int outputCount = bias.values.capacity();
    linear =
        new LinearMap(workspace, weight, 0, outputCount, weight.values.capacity() / outputCount);
    costPerRow =
        Math.max(outputCount, MIN_EFFECTIVE_WIDTH)
            * Math.max(linear.inputCount, MIN_EFFECTIVE_WIDTH);
  }

  /** Computes the outputs. Their gradient reaches the parameters if {@code isTrained}. */
  HeapMatrix forward(HeapMatrix input, boolean isTrained) {
    if (input.getColumnCount() != linear.inputCount) {
      throw new IllegalArgumentException(
          "the input has %d columns; expected %d"
              .formatted(input.getColumnCount(), linear.inputCount));
    }
    linear.loadWeights(input.recordsGradient());
    float[] biasValues = bias.readValues(workspace.arrays);
    HeapMatrix output = workspace.allocateMatrix(input.getRowCount(), linear.outputCount);
    workspace.forEachRowRange(
        input.getRowCount(),
        costPerRow,
        (from, to, scratch) -> {
          Block rows = output.toBlock().sliceRows(from, to).fillRows(biasValues);
          linear.weights.addForward(input.toBlock().sliceRows(from, to), rows);
          switch (activation) {
            case RELU -> Elementwise.applyRelu(output.data, rows.offset(), rows.getEnd());
            case TANH -> Elementwise.applyTanh(output.data, rows.offset(), rows.getEnd());
            case null -> {}
          }
        });
    if (isTrained || input.recordsGradient()) {
      output.addBackwardHook(gradient -> backward(input, output, gradient, isTrained));
    }
    return output;
  }

  private void backward(
      HeapMatrix input, HeapMatrix output, HeapMatrix outputGradient, boolean isTrained) {
    int rowCount = input.getRowCount();
    Block affineGradient = outputGradient.toBlock();
    HeapMatrix inputGradient =
        workspace.allocateMatrix(input.recordsGradient() ? rowCount : 0, linear.inputCount);
    workspace.forEachRowRange(
        rowCount,
        costPerRow,
        (from, to, scratch) -> {
          Block rows = affineGradient.sliceRows(from, to);
          switch (activation) {
            case RELU ->
                Elementwise.backpropagateRelu(
                    rows.data(), output.data, rows.offset(), rows.getEnd());
            case TANH ->
                Elementwise.backpropagateTanh(
                    rows.data(), output.data, rows.offset(), rows.getEnd());
            case null -> {}
          }
          if (input.recordsGradient()) {
            linear.weights.addBackward(rows, inputGradient.toBlock().sliceRows(from, to).clear());
          }
        });
    if (input.recordsGradient()) {
      input.addGradient(inputGradient);
    }
    if (isTrained) {
      linear.writeGradient(
          affineGradient, input.toBlock(), weight.openGradient(), bias.openGradient());
    }
  }
}
