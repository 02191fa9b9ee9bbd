package dev.freshet.learning.compute.cpu;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.stream.Stream;

/**
 * A stack allocator of float arrays. Once it has met the peak demand, an update allocates no array.
 * Not thread-safe.
 */
final class ArrayPool {
  private static final int MAX_LENGTH = 1 << 30;

  /** Indexed by the base-2 logarithm of the length. */
  private final List<Deque<float[]>> freeArrays =
      Stream.<Deque<float[]>>generate(ArrayDeque::new).limit(Integer.SIZE).toList();

  private final List<float[]> usedArrays = new ArrayList<>();

  /** Returns an uninitialized array of at least {@code rowCount * columnCount} elements. */
  float[] allocate(int rowCount, int columnCount) {
    long length = (long) rowCount * columnCount;
    if (length > MAX_LENGTH) {
      throw new IllegalArgumentException(
          "a matrix of %d rows and %d columns exceeds %d elements; use a smaller batch_size"
              .formatted(rowCount, columnCount, MAX_LENGTH));
    }
    int exponent = Long.SIZE - Long.numberOfLeadingZeros(Math.max(length, 1) - 1);
    float[] array = freeArrays.get(exponent).poll();
    if (array == null) {
      array = new float[1 << exponent];
    }
    usedArrays.add(array);
    return array;
  }

  int getUsedCount() {
    return usedArrays.size();
  }

  /**
   * Releases every array that was allocated after {@link #getUsedCount} returned {@code usedCount}.
   */
  void releaseTo(int usedCount) {
    while (usedArrays.size() > usedCount) {
      float[] array = usedArrays.removeLast();
      freeArrays.get(Integer.numberOfTrailingZeros(array.length)).push(array);
    }
  }
}
