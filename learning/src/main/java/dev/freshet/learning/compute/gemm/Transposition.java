package dev.freshet.learning.compute.gemm;

/** Transposes blocks of a matrix. */
final class Transposition {
  private static final int GROUP_SIZE = 8;

  private Transposition() {}

  /** Writes each column of {@code source} as a row of {@code target}, from {@code offset} on. */
  static void copyTransposed(Block source, float[] target, int offset, int stride) {
    int row = 0;
    for (; row + GROUP_SIZE <= source.rowCount(); row += GROUP_SIZE) {
      copyRowGroup(
          source.data(),
          source.getRowOffset(row),
          source.stride(),
          source.columnCount(),
          target,
          offset + row,
          stride);
    }
    for (; row < source.rowCount(); row++) {
      for (int column = 0, from = source.getRowOffset(row);
          column < source.columnCount();
          column++) {
        target[offset + column * stride + row] = source.data()[from + column];
      }
    }
  }

  /** Copies {@link #GROUP_SIZE} rows at once, so that their writes share a cache line. */
  private static void copyRowGroup(
      float[] source,
      int from,
      int sourceStride,
      int columnCount,
      float[] target,
      int offset,
      int stride) {
    for (int i = from, to = offset; i < from + columnCount; i++, to += stride) {
      target[to] = source[i];
      target[to + 7] = source[i + 7 * sourceStride];
      target[to + 1] = source[i + sourceStride];
      target[to + 2] = source[i + 2 * sourceStride];
      target[to + 3] = source[i + 3 * sourceStride];
      target[to + 4] = source[i + 4 * sourceStride];
      target[to + 5] = source[i + 5 * sourceStride];
      target[to + 6] = source[i + 6 * sourceStride];
    }
  }
}
