package dev.freshet.learning.replay;

import java.util.Optional;

/**
 * Specifies what an algorithm reads from the replay buffer for each sampled step.
 *
 * @param nSteps the maximum number of rewards in an n-step return. A sequence extends {@code
 *     nSteps} past its last step that contributes to the loss.
 * @param gamma the discount factor
 * @param actionCount the number of consecutive actions in each row
 * @param sequenceSpec if present, batches hold sequences instead of n-step transitions
 * @param actionMasks whether the action masks of new steps are stored, and so appear in batches
 */
public record SampleSpec(
    int nSteps,
    double gamma,
    int actionCount,
    Optional<SequenceSpec> sequenceSpec,
    boolean actionMasks) {
  /** Specifies batches with action masks. */
  public SampleSpec(
      int nSteps, double gamma, int actionCount, Optional<SequenceSpec> sequenceSpec) {
    this(nSteps, gamma, actionCount, sequenceSpec, true);
  }

  /** Specifies n-step transitions. */
  public SampleSpec(int nSteps, double gamma, int actionCount) {
    this(nSteps, gamma, actionCount, Optional.empty());
  }

  /** Returns a copy whose {@link #actionMasks} is {@code enabled}. */
  public SampleSpec withActionMasks(boolean enabled) {
    return new SampleSpec(nSteps, gamma, actionCount, sequenceSpec, enabled);
  }

  /** Returns whether {@code other} differs in nothing but {@code gamma}. */
  public boolean equalsIgnoringGamma(SampleSpec other) {
    return equals(
        new SampleSpec(
            other.nSteps, gamma, other.actionCount, other.sequenceSpec, other.actionMasks));
  }

  /** Returns whether each step must carry the log-probability of its action. */
  public boolean requiresLogProbs() {
    return sequenceSpec.filter(SequenceSpec::requiresLogProbs).isPresent();
  }

  /** Returns the number of floats in the stored recurrent state, or 0 if there is none. */
  public int getStateSize() {
    return sequenceSpec.map(SequenceSpec::stateSize).orElse(0);
  }

  /** Returns the most batch rows that one sample takes. */
  public int getMaxRowsPerSample() {
    return sequenceSpec().map(sequence -> 1 + sequence.length() + sequence.burnIn()).orElse(1);
  }
}
