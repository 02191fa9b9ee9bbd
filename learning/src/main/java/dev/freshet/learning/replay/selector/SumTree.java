package dev.freshet.learning.replay.selector;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Supports sampling slots in proportion to their weights. A parent is always recomputed from its
 * children, so rounding error does not accumulate and a slot of weight 0 is never sampled. The tree
 * grows with the slots in use.
 */
public final class SumTree {
  private static final int FAN_OUT_BITS = 4;
  private static final int FAN_OUT = 1 << FAN_OUT_BITS;

  private static final int NONE = -1;

  private final int capacity;
  private float[] leaves = new float[0];

  /** {@code sums[0]} sums the leaves, and the last level has only the total. */
  private double[][] sums = {{0}};

  /**
   * The last slot that was set. Updating its ancestors is deferred, since the next slot may share
   * them.
   */
  private int pendingSlot = NONE;

  public SumTree(int capacity) {
    this.capacity = capacity;
  }

  float getWeight(int slot) {
    return leaves[slot];
  }

  public double getTotalWeight() {
    propagatePendingUpdate(NONE);
    return sums[sums.length - 1][0];
  }

  public void setWeight(int slot, float weight) {
    if (slot >= leaves.length) {
      growLeaves((int) Math.min(capacity, Math.max(slot + 1L, 2L * leaves.length)));
    }
    propagatePendingUpdate(slot);
    leaves[slot] = weight;
  }

  private void propagatePendingUpdate(int slot) {
    int node = pendingSlot >> FAN_OUT_BITS;
    int sharedAncestor = slot >> FAN_OUT_BITS;
    for (int level = 0; level < sums.length && node != NONE && node != sharedAncestor; level++) {
      recomputeSum(level, node);
      node >>= FAN_OUT_BITS;
      sharedAncestor >>= FAN_OUT_BITS;
    }
    pendingSlot = slot;
  }

  /**
   * Returns the slot whose cumulative weight interval contains {@code prefixSum}, which ranges from
   * 0 to the total weight.
   */
  public int findSlot(double prefixSum) {
    propagatePendingUpdate(NONE);
    double remaining = prefixSum;
    int node = 0;
    for (int level = sums.length - 1; level >= 0; level--) {
      int end = getChildrenEnd(level, node);
      for (int child = node << FAN_OUT_BITS; child < end; child++) {
        double weight = getChildWeight(level, child);
        if (weight > 0) {
          // If rounding pushes prefixSum past the total, the last child of nonzero weight is
          // chosen.
          node = child;
          if (remaining < weight) {
            break;
          }
          remaining -= weight;
        }
      }
    }
    return node;
  }

  private double getChildWeight(int level, int index) {
    return level == 0 ? leaves[index] : sums[level - 1][index];
  }

  private int getChildrenEnd(int level, int node) {
    return Math.min(
        (node + 1) << FAN_OUT_BITS, level == 0 ? leaves.length : sums[level - 1].length);
  }

  private void recomputeSum(int level, int node) {
    double sum = 0;
    for (int child = node << FAN_OUT_BITS, end = getChildrenEnd(level, node);
        child < end;
        child++) {
      sum += getChildWeight(level, child);
    }
    sums[level][node] = sum;
  }

  private void growLeaves(int size) {
    leaves = Arrays.copyOf(leaves, size);
    List<double[]> levels = new ArrayList<>();
    int nodes = size;
    do {
      nodes = (nodes + FAN_OUT - 1) >> FAN_OUT_BITS;
      levels.add(new double[nodes]);
    } while (nodes > 1);
    sums = levels.toArray(double[][]::new);
    for (int level = 0; level < sums.length; level++) {
      for (int node = 0; node < sums[level].length; node++) {
        recomputeSum(level, node);
      }
    }
  }
}
