package dev.freshet.policy.action;

import dev.freshet.policy.Action;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import java.util.List;
import java.util.random.RandomGenerator;

/**
 * How a {@link dev.freshet.policy.ranking.Ranker} explores. A policy with this selector has no
 * network, so the methods that take a network's outputs throw {@link InputException}.
 *
 * @param optimism the number of standard deviations that are added to a candidate's mean logit
 * @param temperature the temperature of the softmax, in units of the candidates' mean standard
 *     deviation
 * @param floor the probability that is spread uniformly over the candidates of each position
 */
public record RankingSelector(double optimism, double temperature, double floor)
    implements ActionSelector {
  public RankingSelector {
    if (!(Double.isFinite(optimism) && temperature > 0 && floor >= 0 && floor <= 1)) {
      throw new InputException(
          "invalid ranking rule: optimism=%s, temperature=%s, floor=%s; expected a finite number, a positive number and a fraction"
              .formatted(optimism, temperature, floor));
    }
  }

  /** Returns the error for a caller that expects a policy with a network. */
  public static InputException createUnsupportedError() {
    return new InputException(
        "the policy ranks candidates, which only rank() does, with weights in the caller's process");
  }

  @Override
  public List<Head> getOutputHeads(Space space) {
    throw createUnsupportedError();
  }

  @Override
  public Action selectGreedyAction(float[] outputs, Space space) {
    throw createUnsupportedError();
  }

  @Override
  public Action sampleAction(float[] outputs, Space space, RandomGenerator random) {
    throw createUnsupportedError();
  }
}
