package dev.freshet.learning.replay.storage;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** The reusable memory with which one store reads its compacted pages. Not thread-safe. */
final class PageWorkspace {
  final StackBlender blender = new StackBlender();
  private ByteBuffer readBuffer = ByteBuffer.allocate(0);

  /** Returns a buffer of at least {@code capacity} bytes. */
  ByteBuffer getReadBuffer(int capacity) {
    if (capacity > readBuffer.capacity()) {
      readBuffer = ByteBuffer.allocate(capacity + capacity / 8).order(ByteOrder.LITTLE_ENDIAN);
    }
    return readBuffer;
  }
}
