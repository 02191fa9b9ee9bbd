package dev.freshet.learning.algorithms;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.Observations;
import java.util.List;
import java.util.Optional;
import java.util.random.RandomGenerator;

/**
 * The input of one update. Every tensor has shape {@code [rows, columns]}; see {@link
 * dev.freshet.learning.replay.HostBatch} for their meaning.
 *
 * @param version the policy version before this update
 * @param actions the box elements of each action or, if there are none, its discrete elements
 * @param discreteActions the discrete elements of an action that also has box elements
 * @param lossMask 1 for each entry that contributes to the loss, otherwise 0
 * @param weights the importance-sampling weights of prioritized replay
 * @param actionMask for each discrete action, 0 if it is allowed, and otherwise {@link
 *     dev.freshet.learning.replay.ActionMaskBuffers#MASKED}. Empty if no step in the batch has a
 *     mask. A row with several actions has their masks side by side.
 * @param nextActionMask the same for {@code nextObservations}
 * @param noise standard normal samples, as specified by {@link Agent#noise}
 * @param random the only source of randomness that an update may use
 * @param sequences present only if the algorithm samples sequences
 */
public record Batch(
    long version,
    Observations observations,
    NDArray actions,
    Optional<NDArray> discreteActions,
    NDArray lossMask,
    NDArray rewards,
    NDArray discounts,
    Observations nextObservations,
    NDArray weights,
    Optional<NDArray> actionMask,
    Optional<NDArray> nextActionMask,
    List<NDArray> noise,
    RandomGenerator random,
    Optional<SequenceTensors> sequences) {
  /** See {@link dev.freshet.learning.replay.SequenceLayout}. */
  public record SequenceTensors(
      NDArray transitionMask,
      NDArray logProbs,
      NDArray postBurnInIndices,
      int maxLength,
      int[] lossIndices) {}

  /**
   * Applies {@link #actionMask}, so that a maximum or a softmax ignores the masked actions.
   *
   * @param values a Q-value or logit for each action at {@link #observations}
   */
  public NDArray maskValues(NDArray values) {
    return actionMask.map(values::add).orElse(values);
  }

  /**
   * Applies {@link #nextActionMask}, so that a maximum or a softmax ignores the masked actions.
   *
   * @param values a Q-value or logit for each action at {@link #nextObservations}
   */
  public NDArray maskNextValues(NDArray values) {
    return nextActionMask.map(values::add).orElse(values);
  }

  public SequenceTensors getSequences() {
    return sequences.orElseThrow();
  }
}
