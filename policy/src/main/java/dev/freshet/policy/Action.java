package dev.freshet.policy;

import java.util.Arrays;

/**
 * An action selected by a policy.
 *
 * @param values the flat action, in the environment's units
 * @param logProb the natural logarithm of the action's probability or density
 * @param isFallback whether this is a client's configured fallback action, returned because it had
 *     no weights
 */
public record Action(float[] values, float logProb, boolean isFallback) {
  public Action(float[] values, float logProb) {
    this(values, logProb, false);
  }

  /** Returns the action of a discrete action space, which counts from the space's start. */
  public int index() {
    return (int) values[0];
  }

  @Override
  public String toString() {
    return "Action[values="
        + Arrays.toString(values)
        + ", logProb="
        + logProb
        + (isFallback ? ", fallback]" : "]");
  }
}
