package dev.freshet.learning.replay.storage;

import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The layout of a step's action masks in the overflow area of its page: the page offset of the
 * step's observation, then the mask of that observation and the mask of the next observation, each
 * one bit per action and present only if the row's flags say so. The row points to this record
 * instead of to its observation, so a step without masks takes no extra space.
 */
public final class MaskRecord {
  /** The number of discrete actions, or 0 if the action space cannot be masked. */
  private final int actionCount;

  final int maskBytes;
  private final Column maskColumn;
  private final Column nextMaskColumn;

  /** A chunk's mask columns, with one byte per action. */
  record Columns(byte @Nullable [] masks, byte @Nullable [] nextMask) {
    static final Columns NONE = new Columns(null, null);
  }

  MaskRecord(Space actionSpace) {
    actionCount = actionSpace instanceof Space.Discrete discrete ? discrete.count() : 0;
    maskBytes = Math.ceilDiv(actionCount, Byte.SIZE);
    maskColumn = ActionMask.getColumn(actionSpace);
    nextMaskColumn = ActionMask.getNextColumn(actionSpace);
  }

  int getMaxBytes() {
    return Integer.BYTES + 2 * maskBytes;
  }

  Columns resolveColumns(Chunk chunk) {
    return new Columns(chunk.columns().get(maskColumn), chunk.columns().get(nextMaskColumn));
  }

  /**
   * Appends the record for index {@code step} of a chunk, if it has any mask, and updates the
   * complete row at {@code rowOffset}. A mask that allows no action is ignored.
   *
   * @return whether a record was appended
   */
  boolean appendRecord(
      Columns columns, int step, boolean isLastStep, TransitionPage page, int rowOffset) {
    byte[] mask = discardIfEmpty(columns.masks(), step);
    byte[] nextMask = isLastStep ? discardIfEmpty(columns.nextMask(), 0) : null;
    if (mask == null && nextMask == null) {
      return false;
    }
    int pointerOffset = rowOffset + RowLayout.OBSERVATION_POINTER_OFFSET;
    int recordOffset = page.reserveBytes(Integer.BYTES);
    page.bytes.putInt(recordOffset, page.bytes.getInt(pointerOffset));
    page.bytes.putInt(pointerOffset, recordOffset);
    int flags = page.bytes.get(rowOffset + RowLayout.FLAGS_OFFSET);
    if (mask != null) {
      int maskOffset = appendMask(mask, step, page);
      // An intervention may take a masked action, whose log-probability must stay finite.
      setAllowed(page.bytes, maskOffset, page.bytes.getInt(rowOffset + RowLayout.ACTION_OFFSET));
      flags |= RowLayout.MASK_FLAG;
    }
    if (nextMask != null) {
      appendMask(nextMask, 0, page);
      flags |= RowLayout.NEXT_MASK_FLAG;
    }
    page.bytes.put(rowOffset + RowLayout.FLAGS_OFFSET, (byte) flags);
    return true;
  }

  private byte @Nullable [] discardIfEmpty(byte @Nullable [] rows, int row) {
    for (int action = 0; rows != null && action < actionCount; action++) {
      if (rows[row * actionCount + action] != 0) {
        return rows;
      }
    }
    return null;
  }

  private int appendMask(byte[] rows, int row, TransitionPage page) {
    int maskOffset = page.reserveBytes(maskBytes);
    Arrays.fill(page.bytes.array(), maskOffset, maskOffset + maskBytes, (byte) 0);
    for (int action = 0; action < actionCount; action++) {
      if (rows[row * actionCount + action] != 0) {
        setAllowed(page.bytes, maskOffset, action);
      }
    }
    return maskOffset;
  }

  /** Returns the mask at {@code maskOffset} of {@code page}, with one byte per action. */
  byte[] unpackMask(ByteBuffer page, int maskOffset) {
    byte[] mask = new byte[actionCount];
    for (int action = 0; action < actionCount; action++) {
      mask[action] = (byte) (isAllowed(page, maskOffset, action) ? 1 : 0);
    }
    return mask;
  }

  private static void setAllowed(ByteBuffer page, int maskOffset, int action) {
    int offset = maskOffset + action / Byte.SIZE;
    page.put(offset, (byte) (page.get(offset) | 1 << (action % Byte.SIZE)));
  }

  /** Returns whether the mask at {@code maskOffset} of {@code page} allows {@code action}. */
  public static boolean isAllowed(ByteBuffer page, int maskOffset, int action) {
    return (page.get(maskOffset + action / Byte.SIZE) & 1 << (action % Byte.SIZE)) != 0;
  }
}
