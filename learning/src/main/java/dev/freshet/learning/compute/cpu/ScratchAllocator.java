package dev.freshet.learning.compute.cpu;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * A stack allocator of native scratch memory. Once its block has grown to the peak demand, an
 * update allocates no native memory. Not thread-safe.
 */
public final class ScratchAllocator {
  private static final int ALIGNMENT = 64;

  private ByteBuffer block = ByteBuffer.allocateDirect(0);
  private int offset;

  /**
   * Allocates a direct buffer of {@code floatCount} floats that is independent of any allocator.
   */
  public static ByteBuffer allocateDirect(int floatCount) {
    return ByteBuffer.allocateDirect(Math.multiplyExact(floatCount, Float.BYTES))
        .order(ByteOrder.nativeOrder());
  }

  /** Returns an uninitialized slice of {@code floatCount} floats. */
  public ByteBuffer allocateFloats(int floatCount) {
    int byteCount = Math.multiplyExact(floatCount, Float.BYTES);
    int end = Math.addExact(offset, (byteCount + ALIGNMENT - 1) & -ALIGNMENT);
    if (end > block.capacity()) {
      // Slices that are in use keep the old block alive.
      block =
          ByteBuffer.allocateDirect(Math.addExact(end, end / 2 + 2 * ALIGNMENT))
              .alignedSlice(ALIGNMENT);
    }
    ByteBuffer slice = block.slice(offset, byteCount).order(ByteOrder.nativeOrder());
    offset = end;
    return slice;
  }

  int getOffset() {
    return offset;
  }

  /**
   * Releases every slice that was allocated after {@link #getOffset} returned {@code savedOffset}.
   */
  public void releaseTo(int savedOffset) {
    offset = savedOffset;
  }
}
