package dev.freshet.learning.compute;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import java.util.Arrays;
import java.util.stream.LongStream;

/** Operations across the columns of a tensor. */
public final class ColumnOps {
  private static final int[] COLUMN_AXIS = {1};

  private ColumnOps() {}

  /**
   * Computes Q-values from a dueling head: a state value column, then one advantage column for each
   * action.
   */
  public static NDArray combineDuelingHead(NDArray head) {
    NDList parts = head.split(new long[] {1}, 1);
    NDArray advantages = parts.get(1);
    return advantages.add(parts.get(0).sub(advantages.mean(COLUMN_AXIS, true)));
  }

  /** Applies softmax to each group of {@code groupSize} consecutive columns of {@code logits}. */
  public static NDArray applyGroupedSoftmax(NDArray logits, int groupSize) {
    return logits.reshape(-1, groupSize).softmax(1).reshape(logits.getShape());
  }

  /**
   * Returns the indices at which {@link NDArray#split} yields slices of the given {@code sizes}.
   */
  public static long[] toSplitIndices(LongStream sizes) {
    long[] ends = sizes.toArray();
    Arrays.parallelPrefix(ends, Long::sum);
    return Arrays.copyOf(ends, ends.length - 1);
  }
}
