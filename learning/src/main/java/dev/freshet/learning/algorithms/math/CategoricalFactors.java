package dev.freshet.learning.algorithms.math;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDArrays;
import ai.djl.ndarray.NDList;
import ai.djl.nn.Activation;
import dev.freshet.learning.compute.ColumnOps;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * A softmax for each categorical variable, whose logits are side by side.
 *
 * <p>With an action mask, a policy outputs the probabilities of all actions, which actors mask and
 * renormalize, so a total allowed probability that nears underflow is penalized.
 */
final class CategoricalFactors {
  /** The smallest normal float is about exp(-87). */
  private static final float MIN_ALLOWED_LOG_PROB = -50;

  private static final int[] COLUMN_AXIS = {1};

  private final int variableCount;
  private final List<Group> groups = new ArrayList<>();

  /** The column of each variable's first logit. */
  private final NDArray logitOffsets;

  private final NDArray minAllowedLogProb;

  /** Consecutive variables with {@code valueCount} values each, which share one softmax call. */
  private record Group(int valueCount, int logitCount) {}

  CategoricalFactors(List<Integer> counts, Trainer trainer) {
    variableCount = counts.size();
    float[] offsets = new float[variableCount];
    for (int i = 0, offset = 0; i < variableCount; i++) {
      int count = counts.get(i);
      offsets[i] = (float) offset;
      offset += count;
      boolean extendsGroup = i > 0 && groups.getLast().valueCount() == count;
      groups.add(new Group(count, count + (extendsGroup ? groups.removeLast().logitCount() : 0)));
    }
    logitOffsets = trainer.constant(offsets);
    minAllowedLogProb = trainer.constant(MIN_ALLOWED_LOG_PROB);
  }

  /** Returns the log-probability of each value of each variable. */
  NDArray computeLogSoftmax(NDArray logits) {
    if (variableCount == 1) {
      return logits.logSoftmax(1);
    }
    long[] splitIndices = ColumnOps.toSplitIndices(groups.stream().mapToLong(Group::logitCount));
    NDList slices = groups.size() == 1 ? new NDList(logits) : logits.split(splitIndices, 1);
    NDList logProbs = new NDList();
    for (int i = 0; i < groups.size(); i++) {
      NDArray slice = slices.get(i);
      logProbs.add(
          slice.reshape(-1, groups.get(i).valueCount()).logSoftmax(1).reshape(slice.getShape()));
    }
    // For a single array, concat returns a copy that has no gradient.
    return logProbs.size() == 1 ? logProbs.head() : NDArrays.concat(logProbs, 1);
  }

  /** Returns the logit column that each variable selects in {@code actions}. */
  NDArray toLogitIndices(NDArray actions) {
    return variableCount == 1 ? actions : actions.add(logitOffsets);
  }

  /** Returns a column with the sum of the {@code values} at the logit {@code indices}. */
  Matrix sumSelectedValues(Matrix values, Matrix indices) {
    return variableCount == 1
        ? values.gather(indices)
        : IntStream.range(0, variableCount)
            .mapToObj(i -> values.gather(indices.sliceColumns(i, i + 1)))
            .reduce(Matrix::add)
            .orElseThrow();
  }

  /** Only a space with one variable can have an {@code actionMask}. */
  ActionDistribution.Evaluation evaluateActions(
      NDArray logits, NDArray actions, Optional<NDArray> actionMask) {
    NDArray logProbs = computeLogSoftmax(actionMask.map(logits::add).orElse(logits));
    NDArray selected = logProbs.gather(toLogitIndices(actions), 1);
    return new ActionDistribution.Evaluation(
        variableCount == 1 ? selected : selected.sum(COLUMN_AXIS, true),
        () -> logProbs.exp().mul(logProbs).sum(COLUMN_AXIS, true).neg(),
        actionMask.map(any -> {
          NDArray allowedLogProbs = logits.logSoftmax(1).gather(actions, 1).sub(selected);
          return Activation.relu(minAllowedLogProb.sub(allowedLogProbs)).square();
        }));
  }
}
