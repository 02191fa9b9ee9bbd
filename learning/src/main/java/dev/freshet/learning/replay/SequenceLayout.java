package dev.freshet.learning.replay;

import java.nio.ByteBuffer;

/**
 * The additional buffers of a {@link HostBatch} of sequences. Only the first {@link #getRowCount}
 * rows are in use.
 */
public final class SequenceLayout {
  /** For each row: 1 for a transition, and 0 for the final observation of a sequence. */
  public final ByteBuffer transitionMask;

  public final ByteBuffer logProbs;

  /** For each row: {@code timeStep * sequenceCount + sequenceIndex}. */
  public final ByteBuffer timeMajorIndices;

  /** The indices of the rows that follow burn-in or, after padding, of all rows. */
  public final ByteBuffer postBurnInRows;

  /** The initial recurrent state of each sequence. */
  public final ByteBuffer initialStates;

  final int maxSequences;
  final int stateSize;
  int rowCount;
  int sequenceCount;
  int maxLength;
  int postBurnInRowCount;
  int[] lossRows = {};

  SequenceLayout(int rowCount, int maxSequences, int stateSize) {
    this.maxSequences = maxSequences;
    this.stateSize = stateSize;
    transitionMask = HostBatch.allocateBytes(rowCount * Float.BYTES);
    logProbs = HostBatch.allocateBytes(rowCount * Float.BYTES);
    timeMajorIndices = HostBatch.allocateBytes(rowCount * Integer.BYTES);
    postBurnInRows = HostBatch.allocateBytes(rowCount * Integer.BYTES);
    initialStates = HostBatch.allocateBytes(maxSequences * Math.max(1, stateSize) * Float.BYTES);
  }

  public int getRowCount() {
    return rowCount;
  }

  public int getSequenceCount() {
    return sequenceCount;
  }

  public int getPostBurnInRowCount() {
    return postBurnInRowCount;
  }

  /** Returns the length of the longest sequence, in rows. */
  public int getMaxLength() {
    return maxLength;
  }

  /** Returns the indices of the rows that contribute to the loss. */
  public int[] getLossRows() {
    return lossRows;
  }
}
