package dev.freshet.policy;

import static java.util.Objects.requireNonNull;

import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.action.MaskedCategorical;
import dev.freshet.policy.action.MixtureSelector;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import java.util.Arrays;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * Runs a policy over the episodes of one environment. It carries the recurrent state from step to
 * step and, for a policy that predicts action chunks, applies temporal ensembling (Zhao et al.,
 * 2023) or keeps to one mode of a mixture. Observations and actions are in the environment's own
 * spaces; see {@link EnvSpaces}. Not thread-safe.
 */
public final class Ensemble {
  /** The maximum length of an action chunk. */
  public static final int MAX_STEPS = 256;

  private final TemporalEnsembler ensembler = new TemporalEnsembler();
  private final double rank;
  private final boolean usesEncodedValues;
  private float[] previousState = {};
  private float[] state = {};
  private float[] mixtureChunk = {};
  private @Nullable PolicyMetadata metadata;

  /**
   * Temporal ensembling settings. Component names are persisted in policy files.
   *
   * @param steps the number of actions that one prediction covers
   * @param decay a prediction made {@code n} steps ago has weight {@code exp(-decay * n)}
   */
  public record Settings(int steps, double decay) {
    /** One action per prediction, so no ensembling. */
    public static final Settings SINGLE = new Settings(1, 0);

    public Settings {
      if (steps < 1 || steps > MAX_STEPS || !Double.isFinite(decay)) {
        throw new InputException(
            "invalid action chunk: steps="
                + steps
                + ", decay="
                + decay
                + "; expected 1 to "
                + MAX_STEPS
                + " steps and a finite decay");
      }
    }
  }

  /** Creates an instance with the median exploration rank. */
  public Ensemble() {
    this(0.5);
  }

  /**
   * Creates an instance for one of several actors that explore at different rates.
   *
   * @param rank from 0 for the most exploration to 1 for the least
   */
  public Ensemble(double rank) {
    this(rank, false);
  }

  private Ensemble(double rank, boolean usesEncodedValues) {
    this.rank = rank;
    this.usesEncodedValues = usesEncodedValues;
  }

  /** Like {@link #Ensemble(double)}, but takes and returns encoded values, as chunks store them. */
  public static Ensemble forEncodedValues(double rank) {
    return new Ensemble(rank, true);
  }

  /**
   * Returns the greedy action for the episode's next step.
   *
   * @param policy the policy, whose version may change between steps
   * @param observation the flat observation
   */
  public Action act(Predictor policy, float[] observation) {
    return act(policy, observation, null);
  }

  /**
   * Returns the greedy action among {@code allowed} for the episode's next step.
   *
   * @param policy the policy, whose version may change between steps
   * @param observation the flat observation
   * @param allowed the allowed discrete actions, or null if all are allowed
   */
  public Action act(Predictor policy, float[] observation, int @Nullable [] allowed) {
    return selectAction(policy, observation, allowed, null);
  }

  /**
   * Like {@link #act(Predictor, float[])}, but samples from the policy's exploration distribution.
   */
  public Action explore(Predictor policy, float[] observation, RandomGenerator random) {
    return explore(policy, observation, random, null);
  }

  /**
   * Like {@link #act(Predictor, float[], int[])}, but samples from the exploration distribution
   * over {@code allowed}. The action's log-probability is that of the masked distribution.
   */
  public Action explore(
      Predictor policy, float[] observation, RandomGenerator random, int @Nullable [] allowed) {
    return selectAction(policy, observation, allowed, random);
  }

  /** Samples with {@code random} or, if it is null, selects greedily. */
  private Action selectAction(
      Predictor policy,
      float[] observation,
      int @Nullable [] allowed,
      @Nullable RandomGenerator random) {
    EnvSpaces envSpaces = usesEncodedValues ? EnvSpaces.NONE : policy.metadata().envSpaces();
    // Validate first, so that an invalid mask leaves the recurrent state unchanged.
    int[] candidates =
        allowed == null
            ? null
            : MaskedCategorical.normalizeMask(
                policy.spaces().action(), envSpaces.encodeAllowedActions(allowed));
    float[] outputs = predictOutputs(policy, envSpaces.encodeObservation(observation), random);
    ActionSelector selector = getMetadata().rule().withExplorationRank(rank);
    return envSpaces.decodeAction(
        selector.selectAction(outputs, getMetadata().spaces().action(), candidates, random));
  }

  /** Returns the metadata of the policy version that produced the last action. */
  public PolicyMetadata getMetadata() {
    return requireNonNull(metadata);
  }

  /** Clears the recurrent state and past predictions. Call when an episode ends. */
  public void reset() {
    clearPredictions();
    state = new float[0];
  }

  /** Clears past predictions. Call when the executed action differs from the last one returned. */
  public void clearPredictions() {
    ensembler.clearPredictions();
    mixtureChunk = new float[0];
  }

  /**
   * Clears past predictions and reverts the recurrent state. Call if the last action was not
   * executed.
   */
  public void undoLastAction() {
    clearPredictions();
    state = previousState;
  }

  /** Returns the recurrent state before the last action. The array is never modified. */
  public float[] getPreviousState() {
    return previousState;
  }

  /** Returns the recurrent state for the next prediction of {@code policy}. Do not modify it. */
  public float[] getInputState(Predictor policy) {
    int stateWidth = policy.metadata().stateWidth();
    return state.length == stateWidth ? state : new float[stateWidth];
  }

  private float[] predictOutputs(
      Predictor policy, float[] observation, @Nullable RandomGenerator random) {
    float[] inputState = getInputState(policy);
    Predictor.Prediction prediction =
        policy.predict(new float[][] {observation}, new float[][] {inputState});
    metadata = prediction.metadata();
    previousState = inputState;
    state = prediction.states()[0];
    if (metadata.rule() instanceof MixtureSelector mixture) {
      Space space = metadata.spaces().action();
      mixtureChunk = mixture.selectChunk(prediction.outputs()[0], mixtureChunk, space, random);
      return Arrays.copyOf(mixtureChunk, space.outputs());
    }
    return ensembler.blendPrediction(
        metadata.rule().maskOutputs(prediction.outputs()[0], observation),
        metadata.rule().ensemble());
  }
}
