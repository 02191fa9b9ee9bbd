package dev.freshet.learning.compute.gemm;

import static dev.freshet.learning.compute.gemm.VectorKernels.PANEL_DEPTH;
import static dev.freshet.learning.compute.gemm.VectorKernels.PANEL_SIZE;
import static dev.freshet.learning.compute.gemm.VectorKernels.PANEL_WIDTH;

/**
 * The right operand of a product, stored as panels that each fit the L1 cache. A panel is
 * row-major, and the panels of the same rows are consecutive. Padding holds arbitrary values.
 */
record PackedMatrix(float[] panels, int columnCount) {
  static PackedMatrix allocate(int rowCount, int columnCount) {
    int panelCount = Math.ceilDiv(rowCount, PANEL_DEPTH) * Math.ceilDiv(columnCount, PANEL_WIDTH);
    return new PackedMatrix(new float[Math.multiplyExact(panelCount, PANEL_SIZE)], columnCount);
  }

  /** Returns the index of an element whose {@code column} is the first of its panel. */
  int getOffset(int row, int column) {
    int panel = row / PANEL_DEPTH * Math.ceilDiv(columnCount, PANEL_WIDTH) + column / PANEL_WIDTH;
    return panel * PANEL_SIZE + row % PANEL_DEPTH * PANEL_WIDTH;
  }

  /** Sets the rows from {@code firstRow} on to those of {@code source}. */
  void setRows(int firstRow, Block source) {
    int fullPanelCount = columnCount / PANEL_WIDTH;
    int edgeWidth = columnCount % PANEL_WIDTH;
    for (int row = 0; row < source.rowCount(); row++) {
      int from = source.getRowOffset(row);
      int to = getOffset(firstRow + row, 0);
      VectorKernels.packRow(source.data(), from, panels, to, fullPanelCount);
      if (edgeWidth > 0) {
        System.arraycopy(
            source.data(),
            from + columnCount - edgeWidth,
            panels,
            to + fullPanelCount * PANEL_SIZE,
            edgeWidth);
      }
    }
  }

  /** Sets the columns of one panel, from {@code firstColumn} on, to the rows of {@code source}. */
  void setColumns(int firstColumn, Block source) {
    for (int from = 0; from < source.columnCount(); from += PANEL_DEPTH) {
      Block part = source.sliceColumns(from, Math.min(from + PANEL_DEPTH, source.columnCount()));
      Transposition.copyTransposed(part, panels, getOffset(from, firstColumn), PANEL_WIDTH);
    }
  }
}
