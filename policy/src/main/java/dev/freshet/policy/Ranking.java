package dev.freshet.policy;

import java.util.Arrays;

/**
 * The top candidates of one decision. Each array has an element for each position.
 *
 * @param indices the index of the position's candidate in the list that was ranked
 * @param probabilities the probability of that candidate, given those at the earlier positions
 * @param scores the expected reward of that candidate at its position; NaN in a fallback
 * @param version the version of the weights, or -1 in a fallback
 * @param isFallback whether the client had no weights, and so kept the order of the list
 */
public record Ranking(
    int[] indices, double[] probabilities, double[] scores, long version, boolean isFallback) {
  /** Returns the first {@code positionCount} candidates in their given order. */
  public static Ranking createFallback(int positionCount) {
    int[] indices = new int[positionCount];
    double[] probabilities = new double[positionCount];
    double[] scores = new double[positionCount];
    Arrays.setAll(indices, position -> position);
    Arrays.fill(probabilities, 1);
    Arrays.fill(scores, Double.NaN);
    return new Ranking(indices, probabilities, scores, -1, true);
  }

  @Override
  public String toString() {
    return "Ranking[indices=%s, probabilities=%s, scores=%s, %s]"
        .formatted(
            Arrays.toString(indices),
            Arrays.toString(probabilities),
            Arrays.toString(scores),
            isFallback ? "fallback" : "version=" + version);
  }
}
