package dev.freshet.policy;

import dev.freshet.policy.ranking.Ranker;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** A policy network, local or remote. Exploration and tree search are implemented on top of it. */
public interface Predictor {
  /**
   * The outputs and next recurrent states, one row per observation, all from one policy version.
   */
  record Prediction(PolicyMetadata metadata, float[][] outputs, float[][] states) {}

  /** Returns the metadata of the latest known version. A prediction may use a later version. */
  PolicyMetadata metadata();

  /**
   * Runs the network on a batch. Does not modify its arguments.
   *
   * @param observations one flat observation per row, in the encoding of {@link EnvSpaces}
   * @param states one recurrent state per row, each of length {@link PolicyMetadata#stateWidth}
   */
  Prediction predict(float[][] observations, float[][] states);

  /**
   * Runs the network on {@code observations} with zero recurrent states, as at an episode's first
   * step.
   */
  default Prediction predict(float[][] observations) {
    return predict(observations, new float[observations.length][metadata().stateWidth()]);
  }

  /**
   * Returns a predictor that uses the candidate of canary trial {@code trialId} while that trial is
   * active, and otherwise this stable version. A prediction's metadata identifies the version used.
   */
  default Predictor getCandidate(int trialId) {
    return this;
  }

  /**
   * Returns the ranker of a policy whose action space has candidates.
   *
   * @throws InputException for any other policy
   */
  default Ranker getRanker() {
    throw new InputException(
        "the policy cannot rank, because its action is "
            + spaces().action()
            + "; expected action.candidates in its config");
  }

  default long version() {
    return metadata().version();
  }

  default Spaces spaces() {
    return metadata().spaces();
  }

  /**
   * Returns the raw network outputs for {@code observation}, using a zero recurrent state: Q-values
   * for DQN; means, log standard deviations and any discrete logits for SAC; and for behavior
   * cloning, the probabilities or [-1, 1] values of each predicted action.
   */
  default float[] outputs(float[] observation) {
    return predict(new float[][] {metadata().envSpaces().encodeObservation(observation)})
        .outputs()[0];
  }

  /**
   * Returns the greedy action for a single observation. Use an {@link Ensemble} for a recurrent
   * policy or for temporal ensembling over an episode.
   *
   * @param observation the flat observation
   * @throws InputException if the observation is outside the observation space or the policy is
   *     recurrent
   */
  default Action act(float[] observation) {
    return createStatelessEnsemble().act(this, observation);
  }

  /**
   * Returns the greedy action among {@code allowed} for a single observation.
   *
   * @param observation the flat observation
   * @param allowed the allowed discrete actions, or null if all are allowed
   */
  default Action act(float[] observation, int @Nullable [] allowed) {
    return createStatelessEnsemble().act(this, observation, allowed);
  }

  /**
   * Like {@link #act(float[])}, but samples from the policy's exploration distribution using {@code
   * random}.
   */
  default Action explore(float[] observation, RandomGenerator random) {
    return createStatelessEnsemble().explore(this, observation, random);
  }

  /**
   * Like {@link #act(float[], int[])}, but samples from the exploration distribution over {@code
   * allowed}.
   */
  default Action explore(float[] observation, RandomGenerator random, int @Nullable [] allowed) {
    return createStatelessEnsemble().explore(this, observation, random, allowed);
  }

  private Ensemble createStatelessEnsemble() {
    if (metadata().stateWidth() > 0) {
      throw new InputException("the policy is recurrent, so it must act through an Ensemble");
    }
    return new Ensemble();
  }
}
