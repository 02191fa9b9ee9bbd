package dev.freshet.learning.algorithms;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.Encoder;
import dev.freshet.learning.compute.Observations;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/**
 * The networks and update rule of an algorithm. All of its mutable state is registered with the
 * {@link Trainer} that it was built with.
 */
public interface Agent {
  /**
   * The training progress at which a policy is exported.
   *
   * @param version the policy version
   * @param untrained whether the parameters are still the random initial ones
   */
  record Stage(long version, boolean untrained) {}

  /**
   * Returns the column count of each standard normal tensor that {@link Batch#noise} must contain.
   */
  default List<Integer> noise() {
    return List.of();
  }

  /** Returns whether {@link Batch#nextObservations} is required. */
  default boolean looksAhead() {
    return true;
  }

  /**
   * Returns whether rows outside {@link Batch#lossMask} may be appended to a batch of sequences, so
   * that updates on a GPU have few distinct shapes.
   */
  default boolean acceptsPadding() {
    return false;
  }

  /**
   * Declares periodic work, such as a target copy. Updates with the same variant, settings and
   * batch shapes run the same operations.
   *
   * @param version the policy version before the update
   * @return 0 for an update without periodic work, and another number for each combination of it
   */
  default int getUpdateVariant(long version) {
    return 0;
  }

  /**
   * Copies host values that change with each batch, such as random permutations, into tensors from
   * {@link Trainer#constant}. Called before {@link #update} or {@link #loss}.
   *
   * @param batch the batch of that call
   */
  default void prepareInputs(Batch batch) {}

  /**
   * Performs one update.
   *
   * @param batch the sampled transitions
   * @return a supplier of each row's error, which is called only for prioritized replay
   */
  Supplier<NDArray> update(Batch batch);

  /**
   * Applies changed settings in place, between updates. Implementing this is optional: if it
   * returns false, the learner builds a new agent and restores this agent's state into it.
   *
   * @param settings the algorithm's new settings
   * @return true if later updates give the same results as those of a rebuilt agent; false if
   *     nothing was changed
   */
  default boolean reconfigure(Algorithm settings) {
    return false;
  }

  /** Returns the encoder of the published policy. */
  Encoder encoder();

  /**
   * Computes the loss on {@code batch} without an update. Required only if {@link
   * Algorithm#heldOutShare} is positive.
   */
  default float loss(Batch batch) {
    return Float.NaN;
  }

  /** Computes the outputs of the published policy for {@code observations}. */
  NDArray outputs(Observations observations);

  /**
   * Loads an initial policy. Called after the encoder has loaded its parameters.
   *
   * @param weights the flat parameters of {@link Algorithm#policyNetwork}
   */
  void startFrom(float[] weights);

  /**
   * Loads the critics of an initial policy. Called after {@link #startFrom}, if the policy has any.
   *
   * @param tensors the tensors of the policy file
   */
  default void loadCritics(Map<String, Tensor> tensors) {}

  /**
   * Tells the agent that its run started from an initial policy. Called after {@link #startFrom},
   * and again before each restore, so it may register parameters, but must change no others.
   */
  default void enableFineTuning() {}

  /**
   * Exports the part of the policy that follows the encoder.
   *
   * @param stage the training progress, for exploration schedules
   * @param layers the list to append the layers to
   * @param tensors the map to add the layers' tensors to
   * @return how actors select actions from the outputs
   */
  ActionSelector export(Stage stage, List<Layer> layers, Map<String, Tensor> tensors);
}
