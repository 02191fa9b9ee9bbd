package dev.freshet.learning.replay;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/**
 * Rounds the row count, the sequence count and the maximum length of a batch of sequences up to
 * bucket sizes, so that updates have few distinct shapes.
 *
 * <p>A padding row is a copy of the last row. That row holds a final observation, so its loss mask,
 * transition mask, reward and discount are 0.
 */
public final class SequencePadding {
  private static final int MIN_BUCKET_WIDTH = 8;

  /** Bounds the padding at 25%, above the sizes at which {@link #MIN_BUCKET_WIDTH} applies. */
  private static final int BUCKETS_PER_DOUBLING = 4;

  private SequencePadding() {}

  static int roundUpToBucket(int size) {
    int width = Math.max(MIN_BUCKET_WIDTH, Integer.highestOneBit(size) / BUCKETS_PER_DOUBLING);
    return Math.ceilDiv(size, width) * width;
  }

  private static int roundUpToPowerOfTwo(int size) {
    return Integer.highestOneBit(2 * size - 1);
  }

  /** Pads {@code batch} in place. Does nothing unless it holds sequences. */
  public static void padBatch(HostBatch batch) {
    batch.sequences().ifPresent(layout -> padSequences(batch, layout));
  }

  private static void padSequences(HostBatch batch, SequenceLayout layout) {
    int rowCount = roundUpToBucket(layout.rowCount);
    if (layout.stateSize == 0) {
      // Without an LSTM, the length only sets the number of doubling steps in a scan of returns.
      layout.maxLength = 1 + roundUpToPowerOfTwo(layout.maxLength - 1);
      layout.sequenceCount = layout.maxSequences;
    } else {
      layout.maxLength = roundUpToBucket(layout.maxLength);
      padSequenceCount(
          layout, Math.min(roundUpToPowerOfTwo(layout.sequenceCount), layout.maxSequences));
      // Each row needs a time-major index of its own.
      rowCount = Math.min(rowCount, layout.maxLength * layout.sequenceCount);
      assignPaddingIndices(layout, rowCount);
    }
    repeatLastRow(batch, layout, rowCount);
    for (int row = 0; row < rowCount; row++) {
      layout.postBurnInRows.putInt(row * Integer.BYTES, row);
    }
    layout.rowCount = rowCount;
    layout.postBurnInRowCount = rowCount;
  }

  /** Appends empty sequences, whose initial states are 0. */
  private static void padSequenceCount(SequenceLayout layout, int sequenceCount) {
    for (int row = 0; row < layout.rowCount; row++) {
      int index = layout.timeMajorIndices.getInt(row * Integer.BYTES);
      layout.timeMajorIndices.putInt(
          row * Integer.BYTES,
          index / layout.sequenceCount * sequenceCount + index % layout.sequenceCount);
    }
    for (int i = layout.sequenceCount * layout.stateSize;
        i < sequenceCount * layout.stateSize;
        i++) {
      layout.initialStates.putFloat(i * Float.BYTES, 0);
    }
    layout.sequenceCount = sequenceCount;
  }

  /** Gives the padding rows unused time-major indices, which all follow the end of a sequence. */
  private static void assignPaddingIndices(SequenceLayout layout, int rowCount) {
    BitSet usedIndices = new BitSet();
    for (int row = 0; row < layout.rowCount; row++) {
      usedIndices.set(layout.timeMajorIndices.getInt(row * Integer.BYTES));
    }
    for (int row = layout.rowCount, index = -1; row < rowCount; row++) {
      index = usedIndices.nextClearBit(index + 1);
      layout.timeMajorIndices.putInt(row * Integer.BYTES, index);
    }
  }

  private static void repeatLastRow(HostBatch batch, SequenceLayout layout, int rowCount) {
    List<ByteBuffer> buffers =
        new ArrayList<>(
            List.of(
                batch.lossMask(),
                batch.rewards(),
                batch.discounts(),
                batch.weights(),
                layout.transitionMask,
                layout.logProbs));
    buffers.addAll(batch.observations());
    buffers.addAll(batch.actions());
    for (ByteBuffer buffer : buffers) {
      int rowBytes = buffer.capacity() / batch.ids().length;
      for (int row = layout.rowCount; row < rowCount; row++) {
        buffer.put(row * rowBytes, buffer, (layout.rowCount - 1) * rowBytes, rowBytes);
      }
    }
  }
}
