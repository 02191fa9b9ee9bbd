package dev.freshet.learning.algorithms;

import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.policy.format.Tensor;
import java.util.Map;
import java.util.Optional;

/** The settings of an algorithm, validated against the spaces. Only {@link #build} may load DJL. */
public interface Algorithm {
  CommonSettings common();

  /** The default for {@code replay.samples_per_insert}. */
  double samplesPerInsert();

  /** Whether each step must be trained on exactly once, in the order of arrival. */
  default boolean usesEachStepOnce() {
    return false;
  }

  /** The default for {@code staleness.max_lag}. */
  default long maxLag() {
    return 2000;
  }

  /** The default for {@code actors.pace}. */
  default String pace() {
    return "auto";
  }

  /** Whether rewards are centered and scaled. Requires sampling of sequences. */
  default boolean normalizeRewards() {
    return false;
  }

  /** The fraction of episodes in the validation set, on which {@link Agent#loss} is computed. */
  default double heldOutShare() {
    return 0;
  }

  /** The architecture of the published network that follows the encoder. */
  Mlp policyNetwork();

  /** The parameter count of the other trained networks, for the heap estimate. */
  default long unpublishedParameters() {
    return 0;
  }

  /**
   * The number of {@link #unpublishedParameters} that the policy file holds although actors ignore
   * them.
   */
  default long getPublishedCriticParameterCount() {
    return 0;
  }

  /** An upper bound on the number of floats in a policy file, apart from the encoder's. */
  default long getPublishedParameterCount() {
    return policyNetwork().getParameterCount() + getPublishedCriticParameterCount();
  }

  /**
   * Throws {@link dev.freshet.schemas.InputException} unless {@link Agent#loadCritics} accepts an
   * initial policy.
   *
   * @param tensors the tensors of the policy file
   */
  default void checkInitialCritics(Map<String, Tensor> tensors) {}

  /**
   * The log standard deviation for an initial policy that has none. Empty keeps that of a new
   * network.
   */
  default Optional<Double> getFineTuningLogStd() {
    return Optional.empty();
  }

  /**
   * The algorithm's immutable settings, by config key. They are persisted, and a checkpoint
   * restores only if they are unchanged.
   */
  Map<String, Object> shape();

  Agent build(Trainer trainer);
}
