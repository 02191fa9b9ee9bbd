package dev.freshet.learning.replay.storage;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reads a stored step back as the columns of a one-step chunk, so that it can be stored again. */
final class StoredStepReader {
  private final TransitionStore store;
  private final RowLayout layout;
  private final byte[][] observations;
  private final List<ByteBuffer> observationBuffers;
  private final byte[][] stepColumns;
  private final ByteBuffer recurrentState;

  StoredStepReader(TransitionStore store, RowLayout layout) {
    this.store = store;
    this.layout = layout;
    observations = allocateColumns(layout.observationWidths, 2);
    observationBuffers = Arrays.stream(observations).map(ByteBuffer::wrap).toList();
    stepColumns = allocateColumns(layout.stepWidths, 1);
    recurrentState = ByteBuffer.allocate(layout.stateBytes);
  }

  private static byte[][] allocateColumns(int[] widths, int rowCount) {
    return Arrays.stream(widths)
        .mapToObj(width -> new byte[rowCount * width])
        .toArray(byte[][]::new);
  }

  /** Returns the columns of step {@code id}. They are valid until the next call. */
  TransitionStore.ChunkColumns readStep(long id) {
    int rowOffset = store.getRowOffset(id);
    ByteBuffer header = store.readRowHeader(id);
    boolean terminated = RowLayout.isTerminated(header, rowOffset);
    int columnOffset = rowOffset + RowLayout.REWARD_OFFSET;
    for (byte[] column : stepColumns) {
      header.get(columnOffset, column);
      columnOffset += column.length;
    }
    store.copyObservation(id, store.getObservationOffset(id, header), observationBuffers, 0);
    store.copyObservation(id, rowOffset + layout.nextObservationOffset, observationBuffers, 1);
    boolean hasState = store.hasState(id);
    if (hasState) {
      store.readState(id, recurrentState, 0);
    }
    return new TransitionStore.ChunkColumns(
        1,
        terminated,
        hasState ? recurrentState.array() : new byte[0],
        observations,
        stepColumns,
        new MaskRecord.Columns(
            readMask(id, store.getMaskOffset(id)), readMask(id, store.getNextMaskOffset(id))));
  }

  private byte @Nullable [] readMask(long id, int maskOffset) {
    return maskOffset == TransitionStore.NO_MASK
        ? null
        : layout.maskRecord.unpackMask(store.readMask(id, maskOffset), maskOffset);
  }
}
