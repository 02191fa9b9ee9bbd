package dev.freshet.learning.replay.storage;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The bytes of a fixed number of consecutive steps. They are on the heap or, once the page is full,
 * optionally in a {@link PageFile}. A full page omits its redundant frame stacks, but readers still
 * use the offsets that it had before.
 */
final class TransitionPage {
  /**
   * For each row, the id distance to its successor, or 0. Not saved, because restore derives it
   * from the rows.
   */
  final int[] nextDistances;

  ByteBuffer bytes;
  private int usedBytes;
  private final PageWorkspace workspace;
  private PageFile.@Nullable Slot slot;
  private @Nullable CompactionIndex index;

  /** Creates a page that is not yet full, and whose overflow area ends at {@code usedBytes}. */
  TransitionPage(byte[] bytes, int usedBytes, int stepCount, PageWorkspace workspace) {
    this.bytes = wrapLittleEndian(bytes);
    this.usedBytes = usedBytes;
    this.workspace = workspace;
    nextDistances = new int[stepCount];
  }

  /**
   * Restores a full page from a snapshot. If the page is already in this learner's page file, it
   * keeps its slot.
   */
  static TransitionPage restoreFullPage(
      Supplier<byte[]> saved, int stepCount, Optional<PageFile> pageFile, PageWorkspace workspace) {
    TransitionPage page = new TransitionPage(new byte[0], 0, stepCount, workspace);
    if (pageFile.isPresent() && saved instanceof PageFile.Slot existingSlot) {
      page.slot = existingSlot;
      page.index = CompactionIndex.readFrom(existingSlot::readBytes);
    } else {
      page.storeContents(saved.get(), pageFile);
    }
    return page;
  }

  private static ByteBuffer wrapLittleEndian(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  /**
   * Reserves {@code length} bytes in the overflow area after the rows, and returns their offset.
   * Their contents are undefined.
   */
  int reserveBytes(int length) {
    usedBytes += length;
    if (usedBytes > bytes.capacity()) {
      bytes = wrapLittleEndian(Arrays.copyOf(bytes.array(), usedBytes + usedBytes / 8));
    }
    return usedBytes - length;
  }

  /**
   * Compacts a full page, and moves it to {@code pageFile} if there is one.
   *
   * @return the array in which the page was written, which it no longer uses
   */
  byte[] sealPage(RowLayout layout, Optional<PageFile> pageFile) {
    byte[] writeBuffer = bytes.array();
    storeContents(
        CompactionIndex.compactPage(
            writeBuffer,
            usedBytes,
            StackFinder.findRedundantStacks(
                bytes, nextDistances.length, layout, workspace.blender)),
        pageFile);
    return writeBuffer;
  }

  private void storeContents(byte[] contents, Optional<PageFile> pageFile) {
    bytes = wrapLittleEndian(contents);
    index = CompactionIndex.readFrom(this::readStoredBytes);
    if (pageFile.isPresent()) {
      slot = pageFile.get().writePage(contents);
      bytes = wrapLittleEndian(new byte[0]);
    }
  }

  /**
   * Returns a buffer that holds the requested range at its page offset. It is valid until the next
   * read of any page. The range must be one whole observation leaf, or overlap none.
   */
  ByteBuffer readBytes(int offset, int length) {
    if (index == null) {
      return readStoredBytes(offset, length);
    }
    ByteBuffer buffer = workspace.getReadBuffer(offset + length);
    copyBytes(offset, length, buffer, offset);
    return buffer;
  }

  /** Like {@link #readBytes}, but copies the range to {@code targetOffset} of {@code target}. */
  void copyBytes(int offset, int length, ByteBuffer target, int targetOffset) {
    OmittedStack stack = index == null ? null : index.findOmittedStack(offset);
    if (stack == null) {
      int start = toStoredOffset(offset);
      target.put(targetOffset, readStoredBytes(start, length).array(), start, length);
      return;
    }
    int earlier = toStoredOffset(stack.earlierOffset());
    int later = toStoredOffset(stack.laterOffset());
    // The two ranges are disjoint, so the second read leaves the first in the same buffer.
    readStoredBytes(earlier + stack.earlierShift(), length - stack.earlierShift());
    byte[] stored = readStoredBytes(later, length - stack.laterShift()).array();
    workspace.blender.reconstructStack(stack, stored, earlier, later, target, targetOffset);
  }

  private int toStoredOffset(int offset) {
    return index == null ? offset : index.toStoredOffset(offset);
  }

  private ByteBuffer readStoredBytes(int offset, int length) {
    return slot == null ? bytes : slot.readBytes(offset, length);
  }

  /** Returns the bytes of a full page. */
  Supplier<byte[]> getContents() {
    return slot == null ? bytes::array : slot;
  }

  /** Returns the bytes of a page that is not yet full, with zeros in its unwritten rows. */
  byte[] copyPartialContents(int writtenRows, int rowBytes) {
    byte[] contents = Arrays.copyOf(bytes.array(), usedBytes);
    Arrays.fill(contents, writtenRows * rowBytes, nextDistances.length * rowBytes, (byte) 0);
    return contents;
  }

  /** Overwrites the page with zeros, if it is in a file. */
  void eraseSlot() {
    if (slot != null) {
      slot.eraseContents();
    }
  }

  void releaseSlot() {
    if (slot != null) {
      slot.releaseSlot();
    }
  }
}
