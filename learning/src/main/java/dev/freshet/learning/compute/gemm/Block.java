package dev.freshet.learning.compute.gemm;

import java.util.Arrays;

/**
 * A view of a row-major matrix within an array.
 *
 * @param offset the index of the first element
 * @param stride the distance between the starts of consecutive rows
 */
public record Block(float[] data, int offset, int rowCount, int columnCount, int stride) {
  /** Creates a view of contiguous rows at the start of {@code data}. */
  public Block(float[] data, int rowCount, int columnCount) {
    this(data, 0, rowCount, columnCount, columnCount);
  }

  /** Returns the index in {@link #data} at which {@code row} starts. */
  public int getRowOffset(int row) {
    return offset + row * stride;
  }

  /** Returns a view of the rows in {@code [from, to)}. */
  public Block sliceRows(int from, int to) {
    return new Block(data, getRowOffset(from), to - from, columnCount, stride);
  }

  /** Returns a view of the columns in {@code [from, to)}. */
  public Block sliceColumns(int from, int to) {
    return new Block(data, offset + from, rowCount, to - from, stride);
  }

  /** Returns the index that follows the last element. */
  public int getEnd() {
    return getRowOffset(rowCount - 1) + columnCount;
  }

  /** Copies this block to {@code target}, which has at least as many rows and columns. */
  public void copyTo(Block target) {
    if (stride == columnCount && target.stride == columnCount) {
      System.arraycopy(data, offset, target.data, target.offset, rowCount * columnCount);
      return;
    }
    for (int row = 0; row < rowCount; row++) {
      System.arraycopy(data, getRowOffset(row), target.data, target.getRowOffset(row), columnCount);
    }
  }

  /** Sets every element to 0, and returns this block. The rows must be contiguous. */
  public Block clear() {
    Arrays.fill(data, offset, getEnd(), 0);
    return this;
  }

  /**
   * Sets each row to the start of {@code row}, and returns this block. The rows must be contiguous.
   */
  public Block fillRows(float[] row) {
    int size = rowCount * columnCount;
    System.arraycopy(row, 0, data, offset, Math.min(size, columnCount));
    for (int filled = columnCount; filled < size; filled *= 2) {
      System.arraycopy(data, offset, data, offset + filled, Math.min(filled, size - filled));
    }
    return this;
  }
}
