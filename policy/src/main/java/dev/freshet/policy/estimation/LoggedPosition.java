package dev.freshet.policy.estimation;

import dev.freshet.schemas.InputException;
import java.util.function.IntFunction;

/**
 * One position of a logged decision. A slate of k actions has k, and any other decision has one.
 *
 * @param actionIndex the index of the logged action in {@code targetProbabilities}
 * @param loggingProbability the logging policy's probability of that action in this position, given
 *     the earlier ones or, if {@code prefixWeight} is 1, marginally
 * @param reward the reward of this position
 * @param targetProbabilities the target policy's probabilities in the same sense, with a sum of 1
 * @param features maps an action's index to the reward model's input, which must not depend on the
 *     logged actions or rewards of this decision
 * @param prefixWeight the importance weight of the earlier positions (McInerney et al., 2020)
 */
public record LoggedPosition(
    int actionIndex,
    double loggingProbability,
    double reward,
    double[] targetProbabilities,
    IntFunction<SparseFeatures> features,
    double prefixWeight) {
  private static final double PROBABILITY_TOLERANCE = 1e-3;

  /** Throws {@link InputException}, with a message whose subject is the decision, if invalid. */
  public LoggedPosition {
    if (actionIndex < 0 || actionIndex >= targetProbabilities.length) {
      throw new InputException(
          "has the action index "
              + actionIndex
              + "; expected 0 to "
              + (targetProbabilities.length - 1));
    }
    if (!(loggingProbability > 0 && loggingProbability < 1 + PROBABILITY_TOLERANCE)) {
      throw new InputException(
          "has the probability " + loggingProbability + "; expected more than 0 and at most 1");
    }
    if (!Double.isFinite(reward)) {
      throw new InputException("has the reward " + reward + "; expected a finite number");
    }
    double sum = 0;
    for (double probability : targetProbabilities) {
      sum += probability;
    }
    if (!(Math.abs(sum - 1) < PROBABILITY_TOLERANCE)) {
      throw new InputException("has target probabilities with the sum " + sum + "; expected 1");
    }
  }

  /** Creates a position whose probabilities do not depend on earlier positions. */
  public LoggedPosition(
      int actionIndex,
      double loggingProbability,
      double reward,
      double[] targetProbabilities,
      IntFunction<SparseFeatures> features) {
    this(actionIndex, loggingProbability, reward, targetProbabilities, features, 1);
  }

  public double getImportanceWeight() {
    return prefixWeight * targetProbabilities[actionIndex] / loggingProbability;
  }
}
