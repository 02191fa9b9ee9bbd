package dev.freshet.learning.replay.storage;

import dev.freshet.schemas.chunk.Column;
import java.util.ArrayList;
import java.util.List;

/**
 * One way in which an observation leaf may hold a stack of frames, oldest first. The leaf is a
 * sequence of groups, each with {@code frameBytes} of every frame. A stack on the first axis is one
 * group, and a stack on the last axis has one group for each pixel.
 */
record StackGeometry(int leafBytes, int groupBytes, int frameBytes) {
  /** A smaller leaf would save too little for the cost of its index entry. */
  private static final int MIN_LEAF_BYTES = 1024;

  private static final int MAX_AXIS_LENGTH = 64;

  /** The extent of one frame along the stack's axis: a whole or gray frame, RGB and RGB-D. */
  private static final int[] FRAME_DEPTHS = {1, 3, 4};

  /** Returns the geometries that the shape of {@code column} permits. */
  static List<StackGeometry> listCandidates(Column column) {
    List<Integer> shape = column.shape();
    int leafBytes = column.getRowBytes();
    if (shape.size() < 2 || leafBytes < MIN_LEAF_BYTES) {
      return List.of();
    }
    List<StackGeometry> candidates = new ArrayList<>();
    int lastAxisBytes = leafBytes / column.getElementCount() * shape.getLast();
    // A sparse image can also match along an image axis, so the shorter axis comes first.
    boolean lastAxisFirst = shape.getLast() < shape.getFirst();
    if (lastAxisFirst) {
      addCandidates(candidates, leafBytes, lastAxisBytes, shape.getLast());
    }
    addCandidates(candidates, leafBytes, leafBytes, shape.getFirst());
    if (!lastAxisFirst) {
      addCandidates(candidates, leafBytes, lastAxisBytes, shape.getLast());
    }
    return List.copyOf(candidates);
  }

  private static void addCandidates(
      List<StackGeometry> candidates, int leafBytes, int groupBytes, int axisLength) {
    for (int depth : FRAME_DEPTHS) {
      if (axisLength <= MAX_AXIS_LENGTH && axisLength > depth && axisLength % depth == 0) {
        candidates.add(new StackGeometry(leafBytes, groupBytes, groupBytes / axisLength * depth));
      }
    }
  }

  int getFrameCount() {
    return groupBytes / frameBytes;
  }
}
