package dev.freshet.learning.replay;

import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Column;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * A sampled batch, as packed rows in native memory that the next batch overwrites. Observations and
 * actions have one buffer for each leaf of their space.
 *
 * @param lossMask for each action of each row, 1, or 0 past the last stored step. In a sequence, 1
 *     for a step that contributes to the loss.
 * @param rewards the n-step discounted reward sum of each row
 * @param discounts the bootstrap discount of each row: 0 after termination
 * @param weights the importance weights that correct for the selector's bias
 */
public record HostBatch(
    long[] ids,
    List<ByteBuffer> observations,
    List<ByteBuffer> actions,
    ByteBuffer lossMask,
    ByteBuffer rewards,
    ByteBuffer discounts,
    List<ByteBuffer> nextObservations,
    ByteBuffer weights,
    ActionMaskBuffers actionMasks,
    Optional<SequenceLayout> sequences) {
  /** Above 0, because a recording of unconnected transitions may have no other rows. */
  private static final float UNKNOWN_MASK_WEIGHT = 0.01f;

  HostBatch(Spaces spaces, int rowCapacity, int actionsPerRow) {
    this(spaces, rowCapacity, actionsPerRow, Optional.empty());
  }

  /** Allocates a batch of sequences, in which a row's next observation is in the following row. */
  HostBatch(Spaces spaces, int rowCapacity, SequenceLayout sequences) {
    this(spaces, rowCapacity, 1, Optional.of(sequences));
  }

  private HostBatch(
      Spaces spaces, int rowCapacity, int actionsPerRow, Optional<SequenceLayout> sequences) {
    this(
        new long[rowCapacity],
        allocateColumns(spaces.observationColumns(), rowCapacity),
        allocateColumns(spaces.actionColumns(), rowCapacity * actionsPerRow),
        allocateOnes(rowCapacity * actionsPerRow),
        allocateBytes(rowCapacity * Float.BYTES),
        allocateBytes(rowCapacity * Float.BYTES),
        sequences.isPresent()
            ? List.of()
            : allocateColumns(spaces.observationColumns(), rowCapacity),
        allocateBytes(rowCapacity * Float.BYTES),
        new ActionMaskBuffers(
            spaces.action().outputs(),
            sequences.isPresent()
                ? List.of(rowCapacity)
                : List.of(rowCapacity * actionsPerRow, rowCapacity)),
        sequences);
  }

  /** Returns the number of rows in use. */
  public int getRowCount() {
    return sequences.map(SequenceLayout::getRowCount).orElse(ids.length);
  }

  /** Lets other rows outweigh {@code row}, whose target needs a mask that is not stored. */
  void reduceWeightForUnknownMask(int row) {
    int offset = row * Float.BYTES;
    weights.putFloat(offset, weights.getFloat(offset) * UNKNOWN_MASK_WEIGHT);
  }

  private static List<ByteBuffer> allocateColumns(List<Column> columns, int rowCapacity) {
    return columns.stream()
        .map(column -> allocateBytes(rowCapacity * column.getRowBytes()))
        .toList();
  }

  private static ByteBuffer allocateOnes(int count) {
    ByteBuffer ones = allocateBytes(count * Float.BYTES);
    IntStream.range(0, count).forEach(i -> ones.putFloat(i * Float.BYTES, 1));
    return ones;
  }

  static ByteBuffer allocateBytes(int count) {
    return ByteBuffer.allocateDirect(count).order(ByteOrder.LITTLE_ENDIAN);
  }
}
