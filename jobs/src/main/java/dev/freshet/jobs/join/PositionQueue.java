package dev.freshet.jobs.join;

import static dev.freshet.jobs.join.PageAllocator.PAGE_BYTES;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** A priority queue of log positions, ordered by time and then by position: a paged binary heap. */
final class PositionQueue {
  private static final int NODE_BYTES = 2 * Long.BYTES;
  private static final int NODES_PER_PAGE = PAGE_BYTES / NODE_BYTES;

  private final PageAllocator allocator;
  private final List<ByteBuffer> pages = new ArrayList<>();
  private long size;

  PositionQueue(PageAllocator allocator) {
    this.allocator = allocator;
  }

  long getSize() {
    return size;
  }

  /** Returns the earliest time, or {@link Long#MAX_VALUE} if the queue is empty. */
  long getFirstTime() {
    return size == 0 ? Long.MAX_VALUE : getTime(0);
  }

  void addPosition(long time, long position) {
    if (size == (long) pages.size() * NODES_PER_PAGE) {
      pages.add(allocator.allocatePage(PAGE_BYTES));
    }
    long node = size++;
    while (node > 0 && !precedes((node - 1) / 2, time, position)) {
      long parent = (node - 1) / 2;
      setNode(node, getTime(parent), getPosition(parent));
      node = parent;
    }
    setNode(node, time, position);
  }

  /** Removes and returns the first position. The queue must not be empty. */
  long removeFirst() {
    long firstPosition = getPosition(0);
    size--;
    long time = getTime(size);
    long position = getPosition(size);
    long node = 0;
    for (long child = 1; child < size; child = 2 * node + 1) {
      if (child + 1 < size && precedes(child + 1, getTime(child), getPosition(child))) {
        child++;
      }
      if (!precedes(child, time, position)) {
        break;
      }
      setNode(node, getTime(child), getPosition(child));
      node = child;
    }
    setNode(node, time, position);
    // One spare page avoids repeated allocation while the size oscillates at a page boundary.
    if (size < (pages.size() - 2L) * NODES_PER_PAGE) {
      allocator.releasePage(pages.removeLast());
    }
    return firstPosition;
  }

  private boolean precedes(long node, long time, long position) {
    long nodeTime = getTime(node);
    return nodeTime < time || (nodeTime == time && getPosition(node) < position);
  }

  private ByteBuffer getPage(long node) {
    return pages.get((int) (node / NODES_PER_PAGE));
  }

  private static int getOffset(long node) {
    return (int) (node % NODES_PER_PAGE) * NODE_BYTES;
  }

  private long getTime(long node) {
    return getPage(node).getLong(getOffset(node));
  }

  private long getPosition(long node) {
    return getPage(node).getLong(getOffset(node) + Long.BYTES);
  }

  private void setNode(long node, long time, long position) {
    getPage(node).putLong(getOffset(node), time).putLong(getOffset(node) + Long.BYTES, position);
  }
}
