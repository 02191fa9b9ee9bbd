package dev.freshet.client.actor;

import dev.freshet.policy.PolicyMetadata;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.Trial;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import java.util.OptionalInt;

/**
 * The arm of a canary trial that serves one episode or decision.
 *
 * @param trialId empty if the episode or decision is outside any trial
 */
public record TrialAssignment(OptionalInt trialId, boolean isCandidate) {
  /** Uses the stable version, and marks no chunk. */
  public static final TrialAssignment NONE = new TrialAssignment(OptionalInt.empty(), false);

  /** Assigns {@code key} in the trial of {@code metadata}; returns {@link #NONE} if it has none. */
  public static TrialAssignment assignKey(PolicyMetadata metadata, String key) {
    Trial trial = metadata.trial().orElse(null);
    return trial == null
        ? NONE
        : new TrialAssignment(OptionalInt.of(trial.trialId()), trial.assignsCandidate(key));
  }

  /** Returns the predictor of this arm, given the latest {@code stable} predictor. */
  public Predictor selectPredictor(Predictor stable) {
    return isCandidate ? stable.getCandidate(trialId.orElseThrow()) : stable;
  }

  /**
   * Returns this assignment if the first prediction, whose metadata is {@code actingMetadata}, was
   * made in its trial, or else {@link #NONE}. A server's trial can end while a request is in
   * flight.
   */
  public TrialAssignment confirmWith(PolicyMetadata actingMetadata) {
    return trialId.isPresent() && actingMetadata.hasTrial(trialId.getAsInt()) ? this : NONE;
  }

  /** Returns {@code chunk}, with {@link Column#TRIAL} if this assignment is in a trial. */
  public Chunk markChunk(Chunk chunk) {
    return trialId.isEmpty() ? chunk : chunk.withTrialId(trialId.getAsInt());
  }
}
