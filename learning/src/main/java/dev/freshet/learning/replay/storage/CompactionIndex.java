package dev.freshet.learning.replay.storage;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Maps the offsets of a page to those of its compacted form, which holds the negated number of its
 * {@link OmittedStack}s, those stacks' entries, and then all other bytes in order. A page that is
 * not compacted starts with an id distance, which is never negative. The encoding is persisted in
 * checkpoints.
 */
final class CompactionIndex {
  /** The approximate heap usage for each omitted stack. */
  static final int HEAP_BYTES_PER_STACK = 64;

  private final OmittedStack[] stacks;
  private final int[] offsets;

  /** At index i, what to add to an offset that follows exactly i omitted stacks. */
  private final int[] displacements;

  /** Reads a range of a stored page, as {@link PageFile.Slot#readBytes} does. */
  interface RangeReader {
    ByteBuffer readBytes(int offset, int length);
  }

  private CompactionIndex(ByteBuffer entries, int stackCount) {
    stacks = new OmittedStack[stackCount];
    offsets = new int[stackCount];
    displacements = new int[stackCount + 1];
    displacements[0] = getEncodedBytes(stackCount);
    for (int i = 0; i < stackCount; i++) {
      stacks[i] = OmittedStack.readFrom(entries);
      offsets[i] = stacks[i].offset();
      displacements[i + 1] = displacements[i] - stacks[i].length();
    }
  }

  /** Returns the index of a full page, or null if the page is not compacted. */
  static @Nullable CompactionIndex readFrom(RangeReader page) {
    int stackCount = -page.readBytes(0, Integer.BYTES).getInt(0);
    if (stackCount <= 0) {
      return null;
    }
    ByteBuffer entries = page.readBytes(0, getEncodedBytes(stackCount)).duplicate();
    return new CompactionIndex(
        entries.order(ByteOrder.LITTLE_ENDIAN).position(Integer.BYTES), stackCount);
  }

  /**
   * Returns a copy of the first {@code length} bytes of {@code page} without {@code stacks}, which
   * must be sorted by offset.
   */
  static byte[] compactPage(byte[] page, int length, List<OmittedStack> stacks) {
    if (stacks.isEmpty()) {
      return Arrays.copyOf(page, length);
    }
    int retainedBytes = length - stacks.stream().mapToInt(OmittedStack::length).sum();
    ByteBuffer out =
        ByteBuffer.allocate(getEncodedBytes(stacks.size()) + retainedBytes)
            .order(ByteOrder.LITTLE_ENDIAN)
            .putInt(-stacks.size());
    stacks.forEach(stack -> stack.writeTo(out));
    int start = 0;
    for (OmittedStack stack : stacks) {
      out.put(page, start, stack.offset() - start);
      start = stack.offset() + stack.length();
    }
    return out.put(page, start, length - start).array();
  }

  private static int getEncodedBytes(int stackCount) {
    return Integer.BYTES + stackCount * OmittedStack.ENCODED_BYTES;
  }

  /** Returns the omitted stack that starts at {@code offset}, or null if there is none. */
  @Nullable OmittedStack findOmittedStack(int offset) {
    int index = Arrays.binarySearch(offsets, offset);
    return index < 0 ? null : stacks[index];
  }

  /** Returns where the compacted page holds {@code offset}, which must not be omitted. */
  int toStoredOffset(int offset) {
    return offset + displacements[-Arrays.binarySearch(offsets, offset) - 1];
  }
}
