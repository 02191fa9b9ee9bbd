package dev.freshet.jobs.join;

import java.nio.ByteBuffer;

/** Provides the memory of a join's state. Not thread-safe. */
interface PageAllocator extends AutoCloseable {
  int PAGE_BYTES = 256 << 10;

  /** Never reuses a page, so a snapshot and Flink's heap backend can share its array. */
  PageAllocator HEAP = ByteBuffer::allocate;

  /** Returns a zero-filled page with position 0 and a capacity of at least {@code minBytes}. */
  ByteBuffer allocatePage(int minBytes);

  /** Returns a page that starts with {@code content}, and may share that array. */
  default ByteBuffer loadPage(byte[] content) {
    return ByteBuffer.wrap(content);
  }

  /** Releases {@code page}, which the caller must not access afterwards. */
  default void releasePage(ByteBuffer page) {}

  /** Releases all pages. */
  @Override
  default void close() {}
}
