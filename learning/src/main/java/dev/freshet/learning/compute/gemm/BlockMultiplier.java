package dev.freshet.learning.compute.gemm;

import static dev.freshet.learning.compute.gemm.VectorKernels.PANEL_DEPTH;
import static dev.freshet.learning.compute.gemm.VectorKernels.PANEL_WIDTH;
import static dev.freshet.learning.compute.gemm.VectorKernels.SPARSE_WIDTH;
import static dev.freshet.learning.compute.gemm.VectorKernels.TILE_HEIGHT;

/**
 * Divides a product into blocks that fit the cache, and gives each to the dense or the sparse
 * kernel according to the zeros of its left operand. Not thread-safe.
 */
final class BlockMultiplier {
  static final int MAX_ROW_COUNT = 11 * TILE_HEIGHT;

  /** The fraction of nonzero elements below which the sparse kernel is faster. */
  private static final double MAX_SPARSE_DENSITY = 0.56;

  /** The nonzero elements of the left block: one mask for each row, for each 64 columns. */
  private final long[] masks = new long[MAX_ROW_COUNT * PANEL_DEPTH / Long.SIZE];

  /** The sums of a last panel that is wider than the remaining columns. */
  private final Block edge =
      new Block(new float[MAX_ROW_COUNT * PANEL_WIDTH], MAX_ROW_COUNT, PANEL_WIDTH);

  /** Adds {@code a} times {@code b} to {@code c}. */
  void addProduct(Block a, PackedMatrix b, Block c) {
    for (int k = 0; k < a.columnCount(); k += PANEL_DEPTH) {
      Block columns = a.sliceColumns(k, Math.min(k + PANEL_DEPTH, a.columnCount()));
      for (int from = 0; from < a.rowCount(); from += MAX_ROW_COUNT) {
        int to = Math.min(from + MAX_ROW_COUNT, a.rowCount());
        addBlockProduct(columns.sliceRows(from, to), b, k, c.sliceRows(from, to));
      }
    }
  }

  private void addBlockProduct(Block a, PackedMatrix b, int firstRowOfB, Block c) {
    int column = 0;
    if (c.columnCount() >= SPARSE_WIDTH && a.columnCount() % Long.SIZE == 0 && isSparse(a)) {
      for (; column + SPARSE_WIDTH <= c.columnCount(); column += SPARSE_WIDTH) {
        addSparseProduct(a, b.panels(), b.getOffset(firstRowOfB, column), c, column);
      }
    }
    for (; column + PANEL_WIDTH <= c.columnCount(); column += PANEL_WIDTH) {
      addDenseProduct(a, b.panels(), b.getOffset(firstRowOfB, column), c, column);
    }
    if (column < c.columnCount()) {
      Block remainder = c.sliceColumns(column, c.columnCount());
      remainder.copyTo(edge.clear());
      addDenseProduct(a, b.panels(), b.getOffset(firstRowOfB, column), edge, 0);
      edge.sliceRows(0, c.rowCount()).sliceColumns(0, remainder.columnCount()).copyTo(remainder);
    }
  }

  /** Also fills {@link #masks}. */
  private boolean isSparse(Block a) {
    int nonZeroCount = 0;
    for (int row = 0; row < a.rowCount(); row++) {
      for (int k = 0; k < a.columnCount(); k += Long.SIZE) {
        long mask = VectorKernels.findNonZeros(a.data(), a.getRowOffset(row) + k);
        masks[k / Long.SIZE * MAX_ROW_COUNT + row] = mask;
        nonZeroCount += Long.bitCount(mask);
      }
    }
    return nonZeroCount < MAX_SPARSE_DENSITY * a.rowCount() * a.columnCount();
  }

  private void addSparseProduct(Block a, float[] panels, int panelOffset, Block c, int column) {
    for (int k = 0; k < a.columnCount(); k += Long.SIZE) {
      for (int row = 0; row < a.rowCount(); row++) {
        long mask = masks[k / Long.SIZE * MAX_ROW_COUNT + row];
        if (mask != 0) {
          VectorKernels.addSparseRow(
              a.data(),
              a.getRowOffset(row) + k,
              mask,
              panels,
              panelOffset + k * PANEL_WIDTH,
              c.data(),
              c.getRowOffset(row) + column);
        }
      }
    }
  }

  private static void addDenseProduct(
      Block a, float[] panels, int panelOffset, Block c, int column) {
    for (int row = 0; row < a.rowCount(); row += TILE_HEIGHT) {
      VectorKernels.addDenseTile(
          a.data(),
          a.getRowOffset(row),
          a.stride(),
          panels,
          panelOffset,
          c.data(),
          c.getRowOffset(row) + column,
          c.stride(),
          Math.min(TILE_HEIGHT, a.rowCount() - row),
          a.columnCount());
    }
  }
}
