package dev.freshet.learning.replay;

import dev.freshet.learning.replay.storage.MaskRecord;
import dev.freshet.learning.replay.storage.TransitionStore;
import java.nio.ByteBuffer;
import java.util.List;

/**
 * The action masks of a {@link HostBatch}, as one float per action: 0 if it is allowed, and {@link
 * #MASKED} otherwise. The buffers are allocated when a batch first contains a mask.
 */
public final class ActionMaskBuffers {
  /** Finite, so that its product with a probability of 0 is 0 and not NaN. */
  public static final float MASKED = -1e30f;

  private static final int MASKS = 0;
  private static final int NEXT_MASKS = 1;

  private final int actionCount;
  private final List<Integer> maskCounts;
  private List<ByteBuffer> buffers = List.of();
  private boolean present;

  /** {@code maskCounts} holds the capacity of each of {@link #getBuffers}, in masks. */
  ActionMaskBuffers(int actionCount, List<Integer> maskCounts) {
    this.actionCount = actionCount;
    this.maskCounts = maskCounts;
  }

  /**
   * Returns the mask of each action of each row and, unless the batch holds sequences, the mask of
   * each row's next observation. Returns an empty list if no step in the batch has a mask.
   */
  public List<ByteBuffer> getBuffers() {
    return present ? buffers : List.of();
  }

  /** Allows every action. Call before filling a batch. */
  void clearMasks() {
    present = false;
  }

  /** Copies the mask of the observation of step {@code id}, if any, to {@code index}. */
  void readMask(TransitionStore store, long id, int index) {
    copyMask(store, id, store.getMaskOffset(id), MASKS, index);
  }

  /**
   * Copies the mask of the next observation of step {@code id} to {@code row}. It comes from the
   * step's chunk or else from its successor.
   *
   * @return false if the step has a mask, but that of its next observation is unknown
   */
  boolean readNextMask(TransitionStore store, long id, int row) {
    // In a batch of sequences, a next observation has a row of its own.
    int bufferIndex = maskCounts.size() > NEXT_MASKS ? NEXT_MASKS : MASKS;
    int maskOffset = store.getNextMaskOffset(id);
    long nextId = store.getNextId(id);
    if (maskOffset != TransitionStore.NO_MASK) {
      copyMask(store, id, maskOffset, bufferIndex, row);
    } else if (nextId != TransitionStore.NONE) {
      copyMask(store, nextId, store.getMaskOffset(nextId), bufferIndex, row);
    } else {
      return store.getMaskOffset(id) == TransitionStore.NO_MASK;
    }
    return true;
  }

  private void copyMask(
      TransitionStore store, long id, int maskOffset, int bufferIndex, int maskIndex) {
    if (maskOffset == TransitionStore.NO_MASK) {
      return;
    }
    if (!present) {
      prepareBuffers();
    }
    ByteBuffer page = store.readMask(id, maskOffset);
    ByteBuffer target = buffers.get(bufferIndex);
    for (int action = 0; action < actionCount; action++) {
      if (!MaskRecord.isAllowed(page, maskOffset, action)) {
        target.putFloat((maskIndex * actionCount + action) * Float.BYTES, MASKED);
      }
    }
  }

  private void prepareBuffers() {
    if (buffers.isEmpty()) {
      buffers =
          maskCounts.stream()
              .map(maskCount -> HostBatch.allocateBytes(maskCount * actionCount * Float.BYTES))
              .toList();
    }
    for (ByteBuffer buffer : buffers) {
      for (int offset = 0; offset < buffer.capacity(); offset += Float.BYTES) {
        buffer.putFloat(offset, 0);
      }
    }
    present = true;
  }
}
