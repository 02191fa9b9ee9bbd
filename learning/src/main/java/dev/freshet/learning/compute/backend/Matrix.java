package dev.freshet.learning.compute.backend;

import ai.djl.ndarray.NDArray;
import java.util.function.UnaryOperator;

/**
 * An immutable matrix on the training device, through which gradients flow as through a tensor. It
 * is valid until the update, or its minibatch scope, ends. On a CPU, an operation on a small matrix
 * costs a small fraction of a DJL call, so loss heads use this type.
 *
 * <p>Binary operations are elementwise, and broadcast a single row or column.
 */
public interface Matrix {
  int getRowCount();

  int getColumnCount();

  Matrix add(Matrix other);

  Matrix sub(Matrix other);

  Matrix mul(Matrix other);

  Matrix div(Matrix other);

  /** Returns the smaller elements. Equal elements each receive half of the gradient. */
  Matrix minimum(Matrix other);

  /** Returns the larger elements. Equal elements each receive half of the gradient. */
  Matrix maximum(Matrix other);

  Matrix neg();

  Matrix abs();

  Matrix square();

  Matrix sqrt();

  Matrix exp();

  Matrix log();

  Matrix tanh();

  /** Returns a column with the sum of each row. */
  Matrix sumEachRow();

  /** Returns a column with the mean of each row. */
  Matrix averageEachRow();

  /** Returns the sum of all elements, as one row and one column. */
  default Matrix sum() {
    return reshape(getRowCount() * getColumnCount()).sumEachRow();
  }

  /** Returns the mean of all elements, as one row and one column. */
  default Matrix mean() {
    return reshape(getRowCount() * getColumnCount()).averageEachRow();
  }

  /** Returns a column with the index of each row's first maximum, or of its first NaN. */
  Matrix argMax();

  /**
   * Returns a column with one element of each row.
   *
   * @param indices a column with the index to select in each row
   */
  Matrix gather(Matrix indices);

  /** Returns the columns in {@code [from, to)}. */
  Matrix sliceColumns(int from, int to);

  /** Returns the columns of this matrix followed by those of {@code other}. */
  Matrix concatColumns(Matrix other);

  /** Returns the same elements in row-major order, as rows of {@code columnCount} elements. */
  Matrix reshape(int columnCount);

  /** Returns the same values, without recording gradients. */
  Matrix stopGradient();

  /** Returns this matrix as a tensor of shape {@code [rows, columns]}, with its gradient path. */
  NDArray toTensor();

  /**
   * Applies an operation that only DJL has. Gradients flow back to this matrix, and {@code
   * function} must use no other tensor that records them.
   */
  default Matrix applyTensorFunction(UnaryOperator<NDArray> function) {
    return applyTensorFunction(function, false);
  }

  /**
   * See {@link #applyTensorFunction(UnaryOperator)}. The result records gradients if this matrix
   * does, or if {@code usesTrainedParameters}.
   */
  Matrix applyTensorFunction(UnaryOperator<NDArray> function, boolean usesTrainedParameters);

  /**
   * Backpropagates from this matrix, which has a single element.
   *
   * @return the element as a scalar tensor, which is valid until the next call on any matrix
   */
  NDArray backward();
}
