package dev.freshet.learning.compute.cpu;

import dev.freshet.learning.compute.gemm.Block;
import java.util.Arrays;

/**
 * Elementwise functions of the indices in {@code [from, to)}. The JIT compiler vectorizes a loop
 * only if it has no branch and all its arrays share one index.
 */
final class Elementwise {
  /** Beyond this magnitude, tanh rounds to 1 or -1. */
  private static final float TANH_SATURATION = 9.5f;

  /**
   * The rows that {@link #sumRows} adds in one loop. A column's sum must not depend on the width.
   */
  private static final int SUM_TILE_ROWS = 8;

  private Elementwise() {}

  static void applyRelu(float[] x, int from, int to) {
    for (int i = from; i < to; i++) {
      // Equals max(x, 0) for finite x, in fewer instructions than Math.max needs for its NaN
      // handling.
      float half = 0.5f * x[i];
      x[i] = half + Math.abs(half);
    }
  }

  /** Sets {@code gradient} to 0 wherever {@code activations} are 0. */
  static void backpropagateRelu(float[] gradient, float[] activations, int from, int to) {
    for (int i = from; i < to; i++) {
      gradient[i] *= Math.min(activations[i] * Float.MAX_VALUE, 1);
    }
  }

  /**
   * Applies tanh, with an error of a few units in the last place, as {@code m / (m + 2)} for {@code
   * m = expm1(2x)}. That is a Taylor series at {@code 2x / 32}, followed by five applications of
   * {@code expm1(2t) = expm1(t)^2 + 2 expm1(t)}.
   */
  static void applyTanh(float[] x, int from, int to) {
    for (int i = from; i < to; i++) {
      float t = Math.max(-TANH_SATURATION, Math.min(x[i], TANH_SATURATION)) * (1f / 16);
      float series = 0.5f + t * (1f / 6 + t * (1f / 24 + t * (1f / 120)));
      x[i] = t + t * t * series;
    }
    for (int i = from; i < to; i++) {
      float m =
          doubleArgument(doubleArgument(doubleArgument(doubleArgument(doubleArgument(x[i])))));
      x[i] = m / (m + 2);
    }
  }

  /** Multiplies {@code gradient} by the derivative of the tanh that gave {@code activations}. */
  static void backpropagateTanh(float[] gradient, float[] activations, int from, int to) {
    for (int i = from; i < to; i++) {
      gradient[i] *= 1 - activations[i] * activations[i];
    }
  }

  private static float doubleArgument(float expm1) {
    return expm1 * expm1 + (expm1 + expm1);
  }

  static void applySigmoid(float[] x, int from, int to) {
    scaleAndShift(x, 0.5f, 0, from, to);
    applyTanh(x, from, to);
    scaleAndShift(x, 0.5f, 0.5f, from, to);
  }

  static void scaleAndShift(float[] x, float scale, float shift, int from, int to) {
    for (int i = from; i < to; i++) {
      x[i] = scale * x[i] + shift;
    }
  }

  static void add(float[] a, float[] b, float[] result, int from, int to) {
    for (int i = from; i < to; i++) {
      result[i] = a[i] + b[i];
    }
  }

  static void multiply(float[] a, float[] b, float[] result, int from, int to) {
    for (int i = from; i < to; i++) {
      result[i] = a[i] * b[i];
    }
  }

  /** Adds four elements at a time, which shortens the chain of dependent additions. */
  static double sumElements(float[] x, int from, int to) {
    double sum = 0;
    int i = from;
    for (; i + 4 <= to; i += 4) {
      sum += (x[i] + x[i + 1]) + (x[i + 2] + x[i + 3]);
    }
    for (; i < to; i++) {
      sum += x[i];
    }
    return sum;
  }

  /** Returns an array of {@code scratch} that starts with the sum of {@code rows}. */
  static float[] sumRows(Block rows, ArrayPool scratch) {
    int width = rows.columnCount();
    int tileRowCount = Math.min(SUM_TILE_ROWS, rows.rowCount());
    int tileSize = tileRowCount * width;
    float[] tile = scratch.allocate(1, tileSize);
    float[] sums = scratch.allocate(1, tileSize);
    Arrays.fill(sums, 0, tileSize, 0);
    for (int from = 0; from < rows.rowCount(); from += tileRowCount) {
      int rowCount = Math.min(tileRowCount, rows.rowCount() - from);
      rows.sliceRows(from, from + rowCount).copyTo(new Block(tile, rowCount, width));
      add(sums, tile, sums, 0, rowCount * width);
    }
    for (int offset = width; offset < tileSize; offset += width) {
      for (int i = 0; i < width; i++) {
        sums[i] += sums[offset + i];
      }
    }
    return sums;
  }
}
