package dev.freshet.learning.preprocessing;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDArrays;
import ai.djl.ndarray.NDList;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.wire.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Merges the leaves of a batch's actions into a continuous tensor and a discrete tensor. */
final class ActionLeaves {
  private final List<Column> columns;

  /** The indices of the continuous leaves, then those of the discrete ones. No group is empty. */
  private final List<int[]> groups = new ArrayList<>();

  ActionLeaves(List<Column> columns) {
    this.columns = columns;
    for (boolean continuous : new boolean[] {true, false}) {
      groups.add(
          IntStream.range(0, columns.size())
              .filter(i -> (columns.get(i).type() == ElementType.FLOAT32) == continuous)
              .toArray());
    }
    groups.removeIf(group -> group.length == 0);
  }

  /** Returns one tensor for each group. The actions of a row's action chunk stay side by side. */
  List<NDArray> mergeLeaves(List<NDArray> leaves) {
    return groups.stream().map(group -> mergeGroup(leaves, group)).toList();
  }

  private NDArray mergeGroup(List<NDArray> leaves, int[] group) {
    NDArray first = leaves.get(group[0]);
    if (group.length == 1) {
      return first;
    }
    NDList actions = new NDList();
    for (int index : group) {
      actions.add(leaves.get(index).reshape(-1, columns.get(index).getElementCount()));
    }
    return NDArrays.concat(actions, 1).reshape(first.getShape().get(0), -1);
  }
}
