package dev.freshet.policy.format;

import dev.freshet.schemas.InputException;

/**
 * The candidate version that a weights record carries beside its stable version.
 *
 * @param trialId identifies the trial, from 0 to {@link #MAX_TRIAL_ID}
 * @param traffic the fraction of episodes or decisions that the candidate serves; 0 means no trial
 */
public record Canary(int trialId, double traffic, PolicyFile candidate) {
  /** The largest trial id, which a float32 column value still represents exactly. */
  public static final int MAX_TRIAL_ID = (1 << 23) - 1;

  public Canary {
    if (trialId < 0 || trialId > MAX_TRIAL_ID) {
      throw new InputException("trialId must be from 0 to " + MAX_TRIAL_ID + ", not " + trialId);
    }
    if (!(traffic >= 0 && traffic <= 1)) {
      throw new InputException("traffic must be from 0 to 1, not " + traffic);
    }
    candidate = candidate.withoutCanary();
  }
}
