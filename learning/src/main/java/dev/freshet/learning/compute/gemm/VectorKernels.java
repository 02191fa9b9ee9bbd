package dev.freshet.learning.compute.gemm;

import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorSpecies;

/**
 * The inner loops of {@link VectorGemm}. Both product kernels add an element's terms in order, with
 * fused multiply-adds, so the result depends on neither the kernel nor the vector width.
 *
 * <p>Each keeps its sums in registers, which hides the latency of two FMA units. The variables are
 * written out because a vector in an array would be boxed. C2's register allocation is sensitive to
 * the shape of these loops: unrolling them, or giving the dense rows constant offsets, spills sums.
 */
final class VectorKernels {
  private static final VectorSpecies<Float> SPECIES = FloatVector.SPECIES_PREFERRED;

  static final int LANE_COUNT = SPECIES.length();

  /** The columns of a panel of a {@link PackedMatrix}, and of a dense tile. */
  static final int PANEL_WIDTH = 2 * LANE_COUNT;

  static final int PANEL_DEPTH = 256;

  /**
   * Includes one row of padding, so that the same row of different panels maps to different cache
   * sets.
   */
  static final int PANEL_SIZE = PANEL_WIDTH * (PANEL_DEPTH + 1);

  static final int TILE_HEIGHT = 6;
  static final int SPARSE_WIDTH = 4 * PANEL_WIDTH;

  private VectorKernels() {}

  /**
   * Adds {@code rowCount} rows of {@code a}, times one panel, to a tile of {@code c}. A tile with
   * fewer than {@link #TILE_HEIGHT} rows computes its last row repeatedly.
   */
  static void addDenseTile(
      float[] a,
      int aOffset,
      int aStride,
      float[] panels,
      int panelOffset,
      float[] c,
      int cOffset,
      int cStride,
      int rowCount,
      int depth) {
    int a1 = aOffset + Math.min(1, rowCount - 1) * aStride;
    int a2 = aOffset + Math.min(2, rowCount - 1) * aStride;
    int a3 = aOffset + Math.min(3, rowCount - 1) * aStride;
    int a4 = aOffset + Math.min(4, rowCount - 1) * aStride;
    int a5 = aOffset + Math.min(5, rowCount - 1) * aStride;
    int c1 = cOffset + Math.min(1, rowCount - 1) * cStride;
    int c2 = cOffset + Math.min(2, rowCount - 1) * cStride;
    int c3 = cOffset + Math.min(3, rowCount - 1) * cStride;
    int c4 = cOffset + Math.min(4, rowCount - 1) * cStride;
    int c5 = cOffset + Math.min(5, rowCount - 1) * cStride;
    FloatVector left0 = FloatVector.fromArray(SPECIES, c, cOffset);
    FloatVector right0 = FloatVector.fromArray(SPECIES, c, cOffset + LANE_COUNT);
    FloatVector left1 = FloatVector.fromArray(SPECIES, c, c1);
    FloatVector right1 = FloatVector.fromArray(SPECIES, c, c1 + LANE_COUNT);
    FloatVector left2 = FloatVector.fromArray(SPECIES, c, c2);
    FloatVector right2 = FloatVector.fromArray(SPECIES, c, c2 + LANE_COUNT);
    FloatVector left3 = FloatVector.fromArray(SPECIES, c, c3);
    FloatVector right3 = FloatVector.fromArray(SPECIES, c, c3 + LANE_COUNT);
    FloatVector left4 = FloatVector.fromArray(SPECIES, c, c4);
    FloatVector right4 = FloatVector.fromArray(SPECIES, c, c4 + LANE_COUNT);
    FloatVector left5 = FloatVector.fromArray(SPECIES, c, c5);
    FloatVector right5 = FloatVector.fromArray(SPECIES, c, c5 + LANE_COUNT);
    for (int k = 0; k < depth; k++) {
      FloatVector left = FloatVector.fromArray(SPECIES, panels, panelOffset + k * PANEL_WIDTH);
      FloatVector right =
          FloatVector.fromArray(SPECIES, panels, panelOffset + k * PANEL_WIDTH + LANE_COUNT);
      FloatVector factor = FloatVector.broadcast(SPECIES, a[aOffset + k]);
      left0 = left.fma(factor, left0);
      right0 = right.fma(factor, right0);
      factor = FloatVector.broadcast(SPECIES, a[a1 + k]);
      left1 = left.fma(factor, left1);
      right1 = right.fma(factor, right1);
      factor = FloatVector.broadcast(SPECIES, a[a2 + k]);
      left2 = left.fma(factor, left2);
      right2 = right.fma(factor, right2);
      factor = FloatVector.broadcast(SPECIES, a[a3 + k]);
      left3 = left.fma(factor, left3);
      right3 = right.fma(factor, right3);
      factor = FloatVector.broadcast(SPECIES, a[a4 + k]);
      left4 = left.fma(factor, left4);
      right4 = right.fma(factor, right4);
      factor = FloatVector.broadcast(SPECIES, a[a5 + k]);
      left5 = left.fma(factor, left5);
      right5 = right.fma(factor, right5);
    }
    left0.intoArray(c, cOffset);
    right0.intoArray(c, cOffset + LANE_COUNT);
    left1.intoArray(c, c1);
    right1.intoArray(c, c1 + LANE_COUNT);
    left2.intoArray(c, c2);
    right2.intoArray(c, c2 + LANE_COUNT);
    left3.intoArray(c, c3);
    right3.intoArray(c, c3 + LANE_COUNT);
    left4.intoArray(c, c4);
    right4.intoArray(c, c4 + LANE_COUNT);
    left5.intoArray(c, c5);
    right5.intoArray(c, c5 + LANE_COUNT);
  }

  /**
   * Adds the 64 elements at {@code aOffset}, times 64 rows of four consecutive panels, to {@link
   * #SPARSE_WIDTH} elements of {@code c}. Skips each element whose bit in {@code mask} is 0.
   */
  static void addSparseRow(
      float[] a, int aOffset, long mask, float[] panels, int panelOffset, float[] c, int cOffset) {
    FloatVector sum0 = FloatVector.fromArray(SPECIES, c, cOffset);
    FloatVector sum1 = FloatVector.fromArray(SPECIES, c, cOffset + LANE_COUNT);
    FloatVector sum2 = FloatVector.fromArray(SPECIES, c, cOffset + 2 * LANE_COUNT);
    FloatVector sum3 = FloatVector.fromArray(SPECIES, c, cOffset + 3 * LANE_COUNT);
    FloatVector sum4 = FloatVector.fromArray(SPECIES, c, cOffset + 4 * LANE_COUNT);
    FloatVector sum5 = FloatVector.fromArray(SPECIES, c, cOffset + 5 * LANE_COUNT);
    FloatVector sum6 = FloatVector.fromArray(SPECIES, c, cOffset + 6 * LANE_COUNT);
    FloatVector sum7 = FloatVector.fromArray(SPECIES, c, cOffset + 7 * LANE_COUNT);
    for (long remaining = mask; remaining != 0; remaining &= remaining - 1) {
      int k = Long.numberOfTrailingZeros(remaining);
      int row = panelOffset + k * PANEL_WIDTH;
      FloatVector factor = FloatVector.broadcast(SPECIES, a[aOffset + k]);
      // Only a load in this position is folded into the FMA, and the outermost two check the bounds
      // of all.
      sum0 = factor.fma(FloatVector.fromArray(SPECIES, panels, row), sum0);
      sum7 =
          factor.fma(
              FloatVector.fromArray(SPECIES, panels, row + 3 * PANEL_SIZE + LANE_COUNT), sum7);
      sum1 = factor.fma(FloatVector.fromArray(SPECIES, panels, row + LANE_COUNT), sum1);
      sum2 = factor.fma(FloatVector.fromArray(SPECIES, panels, row + PANEL_SIZE), sum2);
      sum3 =
          factor.fma(FloatVector.fromArray(SPECIES, panels, row + PANEL_SIZE + LANE_COUNT), sum3);
      sum4 = factor.fma(FloatVector.fromArray(SPECIES, panels, row + 2 * PANEL_SIZE), sum4);
      sum5 =
          factor.fma(
              FloatVector.fromArray(SPECIES, panels, row + 2 * PANEL_SIZE + LANE_COUNT), sum5);
      sum6 = factor.fma(FloatVector.fromArray(SPECIES, panels, row + 3 * PANEL_SIZE), sum6);
    }
    sum0.intoArray(c, cOffset);
    sum1.intoArray(c, cOffset + LANE_COUNT);
    sum2.intoArray(c, cOffset + 2 * LANE_COUNT);
    sum3.intoArray(c, cOffset + 3 * LANE_COUNT);
    sum4.intoArray(c, cOffset + 4 * LANE_COUNT);
    sum5.intoArray(c, cOffset + 5 * LANE_COUNT);
    sum6.intoArray(c, cOffset + 6 * LANE_COUNT);
    sum7.intoArray(c, cOffset + 7 * LANE_COUNT);
  }

  /** Returns a mask whose bit {@code i} is set if {@code a[offset + i]} is not 0. */
  static long findNonZeros(float[] a, int offset) {
    long mask = 0;
    for (int i = 0; i < Long.SIZE; i += LANE_COUNT) {
      mask |=
          FloatVector.fromArray(SPECIES, a, offset + i).compare(VectorOperators.NE, 0f).toLong()
              << i;
    }
    return mask;
  }

  /** Copies one row of {@code panelCount} consecutive panels from {@code source}. */
  static void packRow(
      float[] source, int sourceOffset, float[] panels, int panelOffset, int panelCount) {
    for (int panel = 0; panel < panelCount; panel++) {
      int from = sourceOffset + panel * PANEL_WIDTH;
      int to = panelOffset + panel * PANEL_SIZE;
      FloatVector.fromArray(SPECIES, source, from).intoArray(panels, to);
      FloatVector.fromArray(SPECIES, source, from + LANE_COUNT).intoArray(panels, to + LANE_COUNT);
    }
  }
}
