package dev.freshet.learning.compute.cpu;

import java.nio.FloatBuffer;

/** Polyak averaging of a parameter vector, in one pass. */
final class PolyakKernel {
  private static final int TILE_SIZE = 2048;
  private static final int TASK_SIZE = 8 * TILE_SIZE;

  /** The cost of one element, in matrix-product multiplications of equal duration. */
  private static final long ELEMENT_COST = 12;

  private PolyakKernel() {}

  /** Applies {@code target += weight * (source - target)}. */
  static void interpolate(
      WorkerPool workers, FloatBuffer target, FloatBuffer source, float weight) {
    workers.forEachRange(
        target.capacity(),
        TASK_SIZE,
        ELEMENT_COST * target.capacity(),
        (from, to, scratch) -> {
          float[] targetTile = scratch.allocate(1, TILE_SIZE);
          float[] sourceTile = scratch.allocate(1, TILE_SIZE);
          for (int offset = from; offset < to; offset += TILE_SIZE) {
            int count = Math.min(TILE_SIZE, to - offset);
            target.get(offset, targetTile, 0, count);
            source.get(offset, sourceTile, 0, count);
            interpolate(targetTile, sourceTile, weight, count);
            target.put(offset, targetTile, 0, count);
          }
        });
  }

  private static void interpolate(float[] target, float[] source, float weight, int count) {
    for (int i = 0; i < count; i++) {
      target[i] += (source[i] - target[i]) * weight;
    }
  }
}
