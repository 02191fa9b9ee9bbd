package dev.freshet.learning.compute.cpu;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.RowOps;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Copies the rows of a tensor to and from the heap. Threads may use different rows concurrently.
 */
final class NativeRows {
  /** A buffer addresses less than 2 GiB, so a larger tensor is viewed in segments. */
  private static final int MAX_SEGMENT_SIZE = 1 << 28;

  private final List<FloatBuffer> segments = new ArrayList<>();
  private final int width;
  private final int rowsPerSegment;

  NativeRows(NDArray tensor) {
    this(tensor, MAX_SEGMENT_SIZE);
  }

  NativeRows(NDArray tensor, int maxSegmentSize) {
    width = Math.toIntExact(tensor.getShape().get(1));
    rowsPerSegment = maxSegmentSize / width;
    for (long from = 0; from < tensor.getShape().get(0); from += rowsPerSegment) {
      segments.add(Workspace.getBuffer(RowOps.sliceRows(tensor, from, from + rowsPerSegment)));
    }
  }

  float[] readRow(int row, ArrayPool scratch) {
    float[] copy = scratch.allocate(1, width);
    segments.get(row / rowsPerSegment).get(row % rowsPerSegment * width, copy, 0, width);
    return copy;
  }

  void writeRow(int row, float[] values) {
    segments.get(row / rowsPerSegment).put(row % rowsPerSegment * width, values, 0, width);
  }
}
