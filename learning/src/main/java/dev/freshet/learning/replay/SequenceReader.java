package dev.freshet.learning.replay;

import dev.freshet.learning.replay.storage.RowLayout;
import dev.freshet.learning.replay.storage.TransitionStore;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.DoubleUnaryOperator;

/**
 * Reads batches of sequences from a store. A sequence ends early where an {@link NStepReader}
 * would.
 */
final class SequenceReader {
  /**
   * An actor sends its recurrent state at least once in this many steps, which bounds the search
   * for one.
   */
  private static final int MAX_STATE_INTERVAL = ChunkBuilder.DEFAULT_STEPS;

  /**
   * The weight of the maximum TD error, against the mean, in a sequence's priority (Kapturowski et
   * al., 2019).
   */
  private static final float MAX_ERROR_WEIGHT = 0.9f;

  private final Spaces spaces;
  private final TransitionStore store;
  private final RowLayout layout;
  private final int nSteps;
  private final SequenceSpec sequenceSpec;
  private final int batchSize;

  private final List<Sequence> sequences = new ArrayList<>();
  private double gamma;
  private DoubleUnaryOperator rewardTransform = DoubleUnaryOperator.identity();
  private HostBatch batch;

  /**
   * Consecutive steps from {@code startId}: burn-in steps, then steps that contribute to the loss,
   * then steps used only for bootstrapping.
   */
  private record Sequence(
      long startId, int burnInSteps, int lossSteps, int bootstrapSteps, float weight) {
    int getStepCount() {
      return burnInSteps + lossSteps + bootstrapSteps;
    }
  }

  SequenceReader(
      Spaces spaces, TransitionStore store, RowLayout layout, SampleSpec spec, int batchSize) {
    this.spaces = spaces;
    this.store = store;
    this.layout = layout;
    nSteps = spec.nSteps();
    gamma = spec.gamma();
    this.batchSize = batchSize;

    sequenceSpec = spec.sequenceSpec().orElseThrow();
    batch = allocateBatch(2 * batchSize);
  }

  void setRewardTransform(DoubleUnaryOperator rewardTransform) {
    this.rewardTransform = rewardTransform;
  }

  void setGamma(double gamma) {
    this.gamma = gamma;
  }

  private HostBatch allocateBatch(int rowCount) {
    return new HostBatch(
        spaces, rowCount, new SequenceLayout(rowCount, batchSize, sequenceSpec.stateSize()));
  }

  HostBatch readBatch(long[] ids, float[] weights) {
    sequences.clear();
    if (sequenceSpec.length() == 0) {
      groupConsecutiveSteps(ids);
    } else {
      for (int i = 0; i < ids.length; i++) {
        addCenteredSequence(ids[i], weights[i]);
      }
    }
    return fillBatch();
  }

  /** Groups consecutive steps into sequences, across chunk boundaries. */
  private void groupConsecutiveSteps(long[] selectedIds) {
    long[] ids = selectedIds.clone();
    Arrays.sort(ids);
    boolean[] assigned = new boolean[ids.length];
    for (int first = 0; first < ids.length; first++) {
      int steps = 0;
      for (int index = first; index >= 0 && !assigned[index]; ) {
        // The LSTM pads every sequence to the longest, so split long sequences at a stored state.
        if (steps >= MAX_STATE_INTERVAL && store.hasState(ids[index])) {
          break;
        }
        assigned[index] = true;
        steps++;
        long next = store.getNextId(ids[index]);
        index =
            index + 1 < ids.length && ids[index + 1] == next
                ? index + 1
                : Arrays.binarySearch(ids, next);
      }
      if (steps > 0) {
        addSequence(ids[first], steps, 0, 1);
      }
    }
  }

  /**
   * Centers the sequence on the sampled step, so that the start and the end of an episode are
   * treated symmetrically.
   */
  private void addCenteredSequence(long id, float weight) {
    long first = id;
    for (int back = 0;
        back < sequenceSpec.length() / 2 && store.getPreviousId(first) != TransitionStore.NONE;
        back++) {
      first = store.getPreviousId(first);
    }
    int steps = 1;
    for (long last = first;
        steps < sequenceSpec.length() + nSteps - 1 && store.getNextId(last) != TransitionStore.NONE;
        steps++) {
      last = store.getNextId(last);
    }
    int lossSteps = Math.min(steps, sequenceSpec.length());
    addSequence(first, lossSteps, steps - lossSteps, weight);
  }

  private void addSequence(long firstLossId, int lossSteps, int bootstrapSteps, float weight) {
    long startId = firstLossId;
    int burnInSteps = 0;
    while (sequenceSpec.stateSize() > 0
        && (burnInSteps < sequenceSpec.burnIn() || !store.hasState(startId))
        && burnInSteps < sequenceSpec.burnIn() + MAX_STATE_INTERVAL
        && store.getPreviousId(startId) != TransitionStore.NONE) {
      startId = store.getPreviousId(startId);
      burnInSteps++;
    }
    sequences.add(new Sequence(startId, burnInSteps, lossSteps, bootstrapSteps, weight));
  }

  private HostBatch fillBatch() {
    int rowCount = sequences.stream().mapToInt(sequence -> sequence.getStepCount() + 1).sum();
    int paddedRowCount = SequencePadding.roundUpToBucket(rowCount);
    if (paddedRowCount > batch.ids().length) {
      batch = allocateBatch(Math.max(paddedRowCount, 2 * batch.ids().length));
    }
    SequenceLayout sequenceLayout = batch.sequences().orElseThrow();
    batch.actionMasks().clearMasks();
    sequenceLayout.rowCount = rowCount;
    sequenceLayout.sequenceCount = sequences.size();
    sequenceLayout.postBurnInRowCount = 0;
    sequenceLayout.maxLength =
        1 + sequences.stream().mapToInt(Sequence::getStepCount).max().orElseThrow();
    sequenceLayout.lossRows = new int[sequences.stream().mapToInt(Sequence::lossSteps).sum()];
    for (int sequenceIndex = 0, row = 0, lossSteps = 0;
        sequenceIndex < sequences.size();
        sequenceIndex++) {
      Sequence sequence = sequences.get(sequenceIndex);
      if (sequenceSpec.stateSize() > 0) {
        store.readState(sequence.startId(), sequenceLayout.initialStates, sequenceIndex);
      }
      long id = sequence.startId();
      for (int time = 0; time <= sequence.getStepCount(); time++, row++) {
        boolean inLoss =
            time >= sequence.burnInSteps() && time < sequence.burnInSteps() + sequence.lossSteps();
        id = time == 0 || time == sequence.getStepCount() ? id : store.getNextId(id);
        fillRow(row, id, time < sequence.getStepCount(), sequenceLayout);
        batch.lossMask().putFloat(row * Float.BYTES, inLoss ? 1 : 0);
        batch.weights().putFloat(row * Float.BYTES, sequence.weight());
        sequenceLayout.timeMajorIndices.putInt(
            row * Integer.BYTES, time * sequences.size() + sequenceIndex);
        if (time >= sequence.burnInSteps()) {
          sequenceLayout.postBurnInRows.putInt(
              sequenceLayout.postBurnInRowCount++ * Integer.BYTES, row);
        }
        if (inLoss) {
          sequenceLayout.lossRows[lossSteps++] = row;
        }
      }
      if (store.hasMasks()) {
        readMasks(sequence, row - 1);
      }
    }
    return batch;
  }

  /** Adds the masks of a sequence whose final observation is in {@code finalRow}. */
  private void readMasks(Sequence sequence, int finalRow) {
    int firstRow = finalRow - sequence.getStepCount();
    long id = sequence.startId();
    for (int row = firstRow; row < finalRow; row++) {
      id = row == firstRow ? id : store.getNextId(id);
      batch.actionMasks().readMask(store, id, row);
    }
    boolean bootstraps = batch.discounts().getFloat((finalRow - 1) * Float.BYTES) != 0;
    if (bootstraps && !batch.actionMasks().readNextMask(store, id, finalRow)) {
      for (int row = Math.max(firstRow, finalRow - nSteps); row < finalRow; row++) {
        batch.reduceWeightForUnknownMask(row);
      }
    }
  }

  /** The final row of a sequence holds the next observation and the action of its last step. */
  private void fillRow(int row, long id, boolean isTransition, SequenceLayout sequenceLayout) {
    int offset = store.getRowOffset(id);
    ByteBuffer header = store.readRowHeader(id);
    int floatOffset = row * Float.BYTES;
    boolean bootstraps = isTransition && !RowLayout.isTerminated(header, offset);
    sequenceLayout.transitionMask.putFloat(floatOffset, isTransition ? 1 : 0);
    sequenceLayout.logProbs.putFloat(
        floatOffset,
        sequenceSpec.requiresLogProbs() ? header.getFloat(offset + layout.logProbOffset) : 0);
    batch
        .rewards()
        .putFloat(
            floatOffset,
            isTransition
                ? (float)
                    rewardTransform.applyAsDouble(header.getFloat(offset + RowLayout.REWARD_OFFSET))
                : 0);
    batch.discounts().putFloat(floatOffset, bootstraps ? (float) gamma : 0);
    NStepReader.copyLeaves(
        header, offset + RowLayout.ACTION_OFFSET, batch.actions(), layout.actionWidths, row);
    int observationOffset =
        isTransition
            ? store.getObservationOffset(id, header)
            : offset + layout.nextObservationOffset;
    store.copyObservation(id, observationOffset, batch.observations(), row);
  }

  /** Aggregates the TD errors of the last batch's rows into one for each sequence. */
  float[] aggregateErrors(float[] rowErrors) {
    float[] errors = new float[sequences.size()];
    for (int sequenceIndex = 0, row = 0;
        sequenceIndex < errors.length;
        row += sequences.get(sequenceIndex++).getStepCount() + 1) {
      Sequence sequence = sequences.get(sequenceIndex);
      float maxError = 0;
      float sum = 0;
      for (int i = row + sequence.burnInSteps();
          i < row + sequence.burnInSteps() + sequence.lossSteps();
          i++) {
        maxError = Math.max(maxError, Math.abs(rowErrors[i]));
        sum += Math.abs(rowErrors[i]);
      }
      errors[sequenceIndex] =
          MAX_ERROR_WEIGHT * maxError + (1 - MAX_ERROR_WEIGHT) * sum / sequence.lossSteps();
    }
    return errors;
  }
}
