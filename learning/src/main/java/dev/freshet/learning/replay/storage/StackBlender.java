package dev.freshet.learning.replay.storage;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/**
 * Compares and reconstructs shifted frame stacks. Interleaved frames are never transposed: two
 * stacks are shifted by copying, and then blended with a periodic mask, one tile at a time. Not
 * thread-safe.
 */
final class StackBlender {
  /** Two tiles and a mask fit in the L1 cache. */
  private static final int TILE_BYTES = 4096;

  private final byte[] tile = new byte[TILE_BYTES];
  private final byte[] laterTile = new byte[TILE_BYTES];
  private final Map<MaskKey, byte[]> masks = new HashMap<>();

  private record MaskKey(int groupBytes, int shift) {}

  /**
   * Returns whether the stack at {@code next} of {@code page} begins with all but the oldest frame
   * of the stack at {@code previous}.
   */
  boolean isShifted(byte[] page, int previous, int next, StackGeometry geometry) {
    int length = geometry.leafBytes();
    int shift = geometry.frameBytes();
    if (geometry.groupBytes() == length) {
      return Arrays.equals(
          page, previous + shift, previous + length, page, next, next + length - shift);
    }
    byte[] mask = getMask(geometry.groupBytes(), shift);
    for (int start = 0; start < length; start += mask.length) {
      int count = Math.min(mask.length, length - start);
      blendTile(page, previous + start, shift, next + start, 0, mask, count);
      if (!Arrays.equals(tile, 0, count, laterTile, 0, count)) {
        return false;
      }
    }
    return true;
  }

  /**
   * Writes {@code stack} to {@code target}, given the offsets in {@code page} of its two sources.
   * The first {@code earlierShift} bytes of the earlier source and the last {@code laterShift}
   * bytes of the later source are not read.
   */
  void reconstructStack(
      OmittedStack stack,
      byte[] page,
      int earlier,
      int later,
      ByteBuffer target,
      int targetOffset) {
    int length = stack.length();
    int shift = stack.earlierShift();
    if (stack.groupBytes() == length) {
      int split = length - shift;
      target.put(targetOffset, page, earlier + shift, split);
      target.put(targetOffset + split, page, later + split - stack.laterShift(), shift);
      return;
    }
    byte[] mask = getMask(stack.groupBytes(), shift);
    for (int start = 0; start < length; start += mask.length) {
      int count = Math.min(mask.length, length - start);
      blendTile(page, earlier + start, shift, later + start, stack.laterShift(), mask, count);
      target.put(targetOffset + start, tile, 0, count);
    }
  }

  private void blendTile(
      byte[] page,
      int earlier,
      int earlierShift,
      int later,
      int laterShift,
      byte[] mask,
      int count) {
    System.arraycopy(page, earlier + earlierShift, tile, 0, count - earlierShift);
    System.arraycopy(page, later, laterTile, laterShift, count - laterShift);
    selectBytes(tile, laterTile, mask, count);
  }

  /** C2 vectorizes this loop only because all arrays have the same index. */
  private static void selectBytes(byte[] target, byte[] other, byte[] mask, int count) {
    for (int i = 0; i < count; i++) {
      target[i] = (byte) (other[i] ^ ((target[i] ^ other[i]) & mask[i]));
    }
  }

  /** Returns a tile of whole groups, with all bits set except in each group's last bytes. */
  private byte[] getMask(int groupBytes, int shift) {
    return masks.computeIfAbsent(new MaskKey(groupBytes, shift), StackBlender::createMask);
  }

  private static byte[] createMask(MaskKey key) {
    byte[] mask = new byte[TILE_BYTES - TILE_BYTES % key.groupBytes()];
    for (int start = 0; start < mask.length; start += key.groupBytes()) {
      Arrays.fill(mask, start, start + key.groupBytes() - key.shift(), (byte) -1);
    }
    return mask;
  }
}
