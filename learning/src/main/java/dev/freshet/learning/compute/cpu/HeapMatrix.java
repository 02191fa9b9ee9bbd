package dev.freshet.learning.compute.cpu;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.types.Shape;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.gemm.Block;
import java.util.Arrays;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A matrix in a pooled array, with reverse-mode differentiation on the backend's tape. Each
 * operation states its derivative in terms of the other operations.
 */
final class HeapMatrix implements Matrix {
  /** Row-major, and possibly longer than the matrix. */
  final float[] data;

  private final Workspace workspace;
  private final int rowCount;
  private final int columnCount;
  private boolean recordsGradient;
  private @Nullable HeapMatrix gradient;

  /** Returns the gradient of an operand, from the gradient {@code g} of the result. */
  @FunctionalInterface
  private interface Derivative {
    HeapMatrix apply(HeapMatrix g, HeapMatrix operand, HeapMatrix otherOperand);
  }

  HeapMatrix(Workspace workspace, float[] data, int rowCount, int columnCount) {
    this.workspace = workspace;
    this.data = data;
    this.rowCount = rowCount;
    this.columnCount = columnCount;
  }

  @Override
  public int getRowCount() {
    return rowCount;
  }

  @Override
  public int getColumnCount() {
    return columnCount;
  }

  int getSize() {
    return rowCount * columnCount;
  }

  Block toBlock() {
    return new Block(data, rowCount, columnCount);
  }

  boolean recordsGradient() {
    return recordsGradient;
  }

  /** Passes this matrix's gradient to {@code hook} in the backward pass, if it has received one. */
  void addBackwardHook(Consumer<HeapMatrix> hook) {
    recordsGradient = true;
    workspace.tape.addBackwardHook(() -> {
      if (gradient != null) {
        hook.accept(gradient);
      }
    });
  }

  void addGradient(HeapMatrix term) {
    gradient = gradient == null ? term : gradient.add(term);
  }

  /** Declares that {@code derivative} maps this matrix's gradient to that of {@code operand}. */
  private HeapMatrix dependOn(HeapMatrix operand, UnaryOperator<HeapMatrix> derivative) {
    if (operand.recordsGradient) {
      addBackwardHook(g -> operand.addGradient(derivative.apply(g)));
    }
    return this;
  }

  /** Applies {@code function}. The other operand of its {@code derivative} is the result. */
  private HeapMatrix apply(UnaryFunction function, Derivative derivative) {
    HeapMatrix result = apply(function);
    return result.dependOn(this, g -> derivative.apply(g, stopGradient(), result.stopGradient()));
  }

  private HeapMatrix apply(UnaryFunction function) {
    HeapMatrix result = workspace.allocateMatrix(rowCount, columnCount);
    function.apply(data, result.data, getSize());
    return result;
  }

  private HeapMatrix combine(
      Matrix other, BinaryFunction function, Derivative first, Derivative second) {
    int rows = Math.max(rowCount, other.getRowCount());
    int columns = Math.max(columnCount, other.getColumnCount());
    HeapMatrix a = broadcastTo(rows, columns);
    HeapMatrix b = ((HeapMatrix) other).broadcastTo(rows, columns);
    return a.combine(b, function)
        .dependOn(a, g -> first.apply(g, a.stopGradient(), b.stopGradient()))
        .dependOn(b, g -> second.apply(g, b.stopGradient(), a.stopGradient()));
  }

  private HeapMatrix combine(HeapMatrix other, BinaryFunction function) {
    HeapMatrix result = workspace.allocateMatrix(rowCount, columnCount);
    function.apply(data, other.data, result.data, getSize());
    return result;
  }

  private HeapMatrix broadcastTo(int rows, int columns) {
    if (rows == rowCount && columns == columnCount) {
      return this;
    }
    if ((rowCount != rows && rowCount != 1) || (columnCount != columns && columnCount != 1)) {
      throw new IllegalArgumentException(
          "cannot broadcast shape [%d, %d] to [%d, %d]"
              .formatted(rowCount, columnCount, rows, columns));
    }
    HeapMatrix result = workspace.allocateMatrix(rows, columns);
    if (getSize() == 1) {
      Arrays.fill(result.data, 0, result.getSize(), data[0]);
      return result.dependOn(this, g -> g.reshape(g.getSize()).sumEachRow());
    }
    if (rowCount == 1) {
      result.toBlock().fillRows(data);
      return result.dependOn(
          this,
          g ->
              new HeapMatrix(
                  workspace, Elementwise.sumRows(g.toBlock(), workspace.arrays), 1, columns));
    }
    for (int row = 0; row < rows; row++) {
      Arrays.fill(result.data, row * columns, (row + 1) * columns, data[row]);
    }
    return result.dependOn(this, HeapMatrix::sumEachRow);
  }

  @Override
  public HeapMatrix add(Matrix other) {
    return combine(other, BinaryFunction.ADD, (g, a, b) -> g, (g, b, a) -> g);
  }

  @Override
  public HeapMatrix sub(Matrix other) {
    return combine(other, BinaryFunction.SUBTRACT, (g, a, b) -> g, (g, b, a) -> g.neg());
  }

  @Override
  public HeapMatrix mul(Matrix other) {
    return combine(other, BinaryFunction.MULTIPLY, (g, a, b) -> g.mul(b), (g, b, a) -> g.mul(a));
  }

  @Override
  public HeapMatrix div(Matrix other) {
    return combine(
        other,
        BinaryFunction.DIVIDE,
        (g, a, b) -> g.div(b),
        (g, b, a) -> g.mul(a.div(b).div(b)).neg());
  }

  @Override
  public HeapMatrix minimum(Matrix other) {
    Derivative derivative = (g, x, y) -> g.mul(y.combine(x, BinaryFunction.STEP));
    return combine(other, BinaryFunction.MINIMUM, derivative, derivative);
  }

  @Override
  public HeapMatrix maximum(Matrix other) {
    Derivative derivative = (g, x, y) -> g.mul(x.combine(y, BinaryFunction.STEP));
    return combine(other, BinaryFunction.MAXIMUM, derivative, derivative);
  }

  @Override
  public HeapMatrix neg() {
    return apply(UnaryFunction.NEGATE, (g, x, y) -> g.neg());
  }

  @Override
  public HeapMatrix abs() {
    return apply(UnaryFunction.ABS, (g, x, y) -> g.mul(x.apply(UnaryFunction.SIGN)));
  }

  @Override
  public HeapMatrix square() {
    return combine(this, BinaryFunction.MULTIPLY).dependOn(this, g -> g.add(g).mul(stopGradient()));
  }

  @Override
  public HeapMatrix sqrt() {
    return apply(UnaryFunction.SQRT, (g, x, y) -> g.div(y.add(y)));
  }

  @Override
  public HeapMatrix exp() {
    return apply(UnaryFunction.EXP, (g, x, y) -> g.mul(y));
  }

  @Override
  public HeapMatrix log() {
    return apply(UnaryFunction.LOG, (g, x, y) -> g.div(x));
  }

  @Override
  public HeapMatrix tanh() {
    return apply(UnaryFunction.TANH, (g, x, y) -> g.mul(y.apply(UnaryFunction.ONE_MINUS_SQUARE)));
  }

  @Override
  public HeapMatrix sumEachRow() {
    HeapMatrix result = workspace.allocateMatrix(rowCount, 1);
    for (int row = 0; row < rowCount; row++) {
      result.data[row] =
          (float) Elementwise.sumElements(data, row * columnCount, (row + 1) * columnCount);
    }
    return result.dependOn(this, g -> g.broadcastTo(rowCount, columnCount));
  }

  @Override
  public HeapMatrix averageEachRow() {
    return sumEachRow().div(workspace.createConstantRow((float) columnCount));
  }

  @Override
  public HeapMatrix argMax() {
    HeapMatrix result = workspace.allocateMatrix(rowCount, 1);
    for (int row = 0; row < rowCount; row++) {
      int offset = row * columnCount;
      int best = offset;
      for (int i = offset + 1; i < offset + columnCount && !Float.isNaN(data[best]); i++) {
        best = data[i] <= data[best] ? best : i;
      }
      result.data[row] = (float) (best - offset);
    }
    return result;
  }

  @Override
  public HeapMatrix gather(Matrix indices) {
    checkShape(indices, rowCount, 1);
    float[] columns = ((HeapMatrix) indices).data;
    HeapMatrix result = workspace.allocateMatrix(rowCount, 1);
    for (int row = 0; row < rowCount; row++) {
      result.data[row] =
          data[row * columnCount + Objects.checkIndex((int) columns[row], columnCount)];
    }
    return result.dependOn(
        this,
        g -> {
          HeapMatrix scattered = createZeros();
          for (int row = 0; row < rowCount; row++) {
            scattered.data[row * columnCount + (int) columns[row]] = g.data[row];
          }
          return scattered;
        });
  }

  @Override
  public HeapMatrix sliceColumns(int from, int to) {
    Objects.checkFromToIndex(from, to, columnCount);
    HeapMatrix result = workspace.allocateMatrix(rowCount, to - from);
    toBlock().sliceColumns(from, to).copyTo(result.toBlock());
    return result.dependOn(
        this,
        g -> {
          HeapMatrix padded = createZeros();
          g.toBlock().copyTo(padded.toBlock().sliceColumns(from, to));
          return padded;
        });
  }

  private static void checkShape(Matrix operand, int rows, int columns) {
    if (operand.getRowCount() != rows || operand.getColumnCount() != columns) {
      throw new IllegalArgumentException(
          "the operand has shape [%d, %d]; expected [%d, %d]"
              .formatted(operand.getRowCount(), operand.getColumnCount(), rows, columns));
    }
  }

  private HeapMatrix createZeros() {
    HeapMatrix zeros = workspace.allocateMatrix(rowCount, columnCount);
    zeros.toBlock().clear();
    return zeros;
  }

  @Override
  public HeapMatrix concatColumns(Matrix other) {
    checkShape(other, rowCount, other.getColumnCount());
    HeapMatrix right = (HeapMatrix) other;
    int totalCount = columnCount + right.columnCount;
    HeapMatrix result = workspace.allocateMatrix(rowCount, totalCount);
    toBlock().copyTo(result.toBlock());
    right.toBlock().copyTo(result.toBlock().sliceColumns(columnCount, totalCount));
    return result
        .dependOn(this, g -> g.sliceColumns(0, columnCount))
        .dependOn(right, g -> g.sliceColumns(columnCount, totalCount));
  }

  @Override
  public HeapMatrix reshape(int columns) {
    if (getSize() % columns != 0) {
      throw new IllegalArgumentException(
          "cannot reshape %d elements into rows of %d".formatted(getSize(), columns));
    }
    return new HeapMatrix(workspace, data, getSize() / columns, columns)
        .dependOn(this, g -> g.reshape(columnCount));
  }

  @Override
  public HeapMatrix stopGradient() {
    return recordsGradient ? new HeapMatrix(workspace, data, rowCount, columnCount) : this;
  }

  @Override
  public NDArray toTensor() {
    NDArray tensor = workspace.copyToTensor(this, new Shape(rowCount, columnCount));
    if (recordsGradient) {
      tensor.setRequiresGradient(true);
      workspace.tape.addBackwardHook(
          () -> addGradient(workspace.copyFromTensor(tensor.getGradient())));
    }
    return tensor;
  }

  @Override
  public HeapMatrix applyTensorFunction(
      UnaryOperator<NDArray> function, boolean usesTrainedParameters) {
    return workspace.toMatrix(function.apply(toTensor()), recordsGradient || usesTrainedParameters);
  }

  @Override
  public NDArray backward() {
    addGradient(workspace.createConstantRow(1));
    workspace.tape.runBackwardHooks();
    return workspace.toScalar(data[0]);
  }
}
