package dev.freshet.learning.replay;

import dev.freshet.learning.replay.storage.RowLayout;
import dev.freshet.learning.replay.storage.TransitionStore;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.function.DoubleUnaryOperator;

/** Reads n-step transitions from a store into the rows of a {@link HostBatch}. */
final class NStepReader {
  private final RowLayout layout;
  private final int nSteps;
  private final int actionCount;

  private double gamma;
  private DoubleUnaryOperator rewardTransform = DoubleUnaryOperator.identity();

  NStepReader(RowLayout layout, SampleSpec spec) {
    this.layout = layout;
    nSteps = spec.nSteps();
    gamma = spec.gamma();
    actionCount = spec.actionCount();
  }

  void setRewardTransform(DoubleUnaryOperator rewardTransform) {
    this.rewardTransform = rewardTransform;
  }

  void setGamma(double gamma) {
    this.gamma = gamma;
  }

  /**
   * Reads the n-step transition that starts at {@code batch.ids()[row]} into that row. It ends
   * early where {@code store} has no successor: at the end of an episode, a gap, a dropped step or
   * the newest step. Only termination sets the bootstrap discount to 0. The row's weight must
   * already be set.
   */
  void readRow(TransitionStore store, HostBatch batch, int row) {
    long id = batch.ids()[row];
    int offset = store.getRowOffset(id);
    ByteBuffer header = store.readRowHeader(id);
    int observationOffset = store.getObservationOffset(id, header);
    double reward =
        rewardTransform.applyAsDouble(header.getFloat(offset + RowLayout.REWARD_OFFSET));
    double discount = gamma;
    for (int step = 1; step < nSteps && store.getNextId(id) != TransitionStore.NONE; step++) {
      id = store.getNextId(id);
      offset = store.getRowOffset(id);
      header = store.readRowHeader(id);
      reward +=
          discount
              * rewardTransform.applyAsDouble(header.getFloat(offset + RowLayout.REWARD_OFFSET));
      discount *= gamma;
    }
    batch.rewards().putFloat(row * Float.BYTES, (float) reward);
    float bootstrapDiscount = RowLayout.isTerminated(header, offset) ? 0 : (float) discount;
    batch.discounts().putFloat(row * Float.BYTES, bootstrapDiscount);
    store.copyObservation(batch.ids()[row], observationOffset, batch.observations(), row);
    store.copyObservation(id, offset + layout.nextObservationOffset, batch.nextObservations(), row);
    readActions(store, batch, row);
    if (store.hasMasks()
        && bootstrapDiscount != 0
        && !batch.actionMasks().readNextMask(store, id, row)) {
      batch.reduceWeightForUnknownMask(row);
    }
  }

  /** Past the last stored step, the last action is repeated and its loss mask is 0. */
  private void readActions(TransitionStore store, HostBatch batch, int row) {
    long id = batch.ids()[row];
    for (int step = 0; step < actionCount; step++) {
      int slot = row * actionCount + step;
      if (step > 0) {
        boolean present = store.getNextId(id) != TransitionStore.NONE;
        id = present ? store.getNextId(id) : id;
        batch.lossMask().putFloat(slot * Float.BYTES, present ? 1 : 0);
      }
      copyLeaves(
          store.readRowHeader(id),
          store.getRowOffset(id) + RowLayout.ACTION_OFFSET,
          batch.actions(),
          layout.actionWidths,
          slot);
      if (store.hasMasks()) {
        batch.actionMasks().readMask(store, id, slot);
      }
    }
  }

  /**
   * Copies consecutive leaves, from offset {@code start} of a page, to {@code row} of their
   * buffers.
   */
  static void copyLeaves(
      ByteBuffer page, int start, List<ByteBuffer> leaves, int[] widths, int row) {
    int offset = start;
    for (int leaf = 0; leaf < widths.length; leaf++) {
      leaves.get(leaf).put(row * widths[leaf], page.array(), offset, widths[leaf]);
      offset += widths[leaf];
    }
  }
}
