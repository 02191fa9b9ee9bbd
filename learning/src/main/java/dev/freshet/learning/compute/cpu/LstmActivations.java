package dev.freshet.learning.compute.cpu;

import dev.freshet.learning.compute.gemm.Block;
import java.util.List;
import java.util.stream.Stream;

/**
 * The values of one pass of an LSTM, and the cell's elementwise arithmetic. Every matrix has one
 * time-major row for each step, so that all loops share an index and are vectorized.
 */
final class LstmActivations {
  static final int GATE_COUNT = 4;

  /**
   * In the order input, forget, candidate, output. A row holds first the gate's preactivation, then
   * its activation, and after the backward pass the gradient of the preactivation.
   */
  final List<Block> gates;

  final Block previousHidden;
  final Block previousCell;
  final HeapMatrix hidden;

  private final Block squashedCell;
  private final int size;

  LstmActivations(Workspace workspace, int rowCount, int size) {
    this.size = size;
    gates =
        Stream.generate(() -> workspace.allocateMatrix(rowCount, size).toBlock())
            .limit(GATE_COUNT)
            .toList();
    previousHidden = workspace.allocateMatrix(rowCount, size).toBlock();
    previousCell = workspace.allocateMatrix(rowCount, size).toBlock();
    squashedCell = workspace.allocateMatrix(rowCount, size).toBlock();
    hidden = workspace.allocateMatrix(rowCount, size);
  }

  /**
   * Computes the rows in {@code [firstRow, endRow)}, and passes their states to the next time step.
   */
  void advanceCells(int firstRow, int endRow, int sequenceCount) {
    int from = firstRow * size;
    int to = endRow * size;
    float[] input = gates.get(0).data();
    float[] forget = gates.get(1).data();
    float[] candidate = gates.get(2).data();
    float[] output = gates.get(3).data();
    float[] previous = previousCell.data();
    float[] cell = squashedCell.data();
    Elementwise.applySigmoid(input, from, to);
    Elementwise.applySigmoid(forget, from, to);
    Elementwise.applyTanh(candidate, from, to);
    Elementwise.applySigmoid(output, from, to);
    for (int i = from; i < to; i++) {
      cell[i] = forget[i] * previous[i] + input[i] * candidate[i];
    }
    int nextCount = firstRow + sequenceCount < hidden.getRowCount() ? to - from : 0;
    int next = nextCount > 0 ? from + sequenceCount * size : 0;
    System.arraycopy(cell, from, previous, next, nextCount);
    Elementwise.applyTanh(cell, from, to);
    Elementwise.multiply(output, cell, hidden.data, from, to);
    System.arraycopy(hidden.data, from, previousHidden.data(), next, nextCount);
  }

  /**
   * Replaces the gates of the rows in {@code [firstRow, endRow)} with their gradients.
   *
   * @param cellGradient on entry, the gradient of these rows' cells from the next time step; on
   *     return, the gradient of the previous step's cells
   */
  void backpropagateCells(float[] hiddenGradient, float[] cellGradient, int firstRow, int endRow) {
    int from = firstRow * size;
    int to = endRow * size;
    float[] input = gates.get(0).data();
    float[] forget = gates.get(1).data();
    float[] candidate = gates.get(2).data();
    float[] output = gates.get(3).data();
    float[] previous = previousCell.data();
    float[] squashed = squashedCell.data();
    for (int i = from; i < to; i++) {
      float gate = output[i];
      float cell = squashed[i];
      float gated = hiddenGradient[i] * gate;
      cellGradient[i] += gated * (1 - cell * cell);
      output[i] = gated * cell * (1 - gate);
    }
    for (int i = from; i < to; i++) {
      float gate = input[i];
      float value = candidate[i];
      float gated = cellGradient[i] * gate;
      input[i] = gated * value * (1 - gate);
      candidate[i] = gated * (1 - value * value);
    }
    for (int i = from; i < to; i++) {
      float gate = forget[i];
      float gated = cellGradient[i] * gate;
      forget[i] = gated * previous[i] * (1 - gate);
      cellGradient[i] = gated;
    }
  }
}
