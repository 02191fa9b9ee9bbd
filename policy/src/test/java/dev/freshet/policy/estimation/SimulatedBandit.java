package dev.freshet.policy.estimation;

import dev.freshet.schemas.Space;
import java.util.ArrayList;
import java.util.List;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;

/**
 * A contextual bandit whose true values are known. The arrays have an element for each action in
 * context 0 and position 0, and each further context or position rotates them by one.
 *
 * @param clickRates the probability of a click, which is divided by the one-based position
 * @param clickReward the mean reward of a click, in addition to {@code baseReward}
 * @param hasRandomClickRewards whether that reward is exponentially distributed
 */
record SimulatedBandit(
    double[] logging,
    double[] target,
    double[] clickRates,
    int positionCount,
    double baseReward,
    double clickReward,
    boolean hasRandomClickRewards) {
  private static final int CONTEXT_COUNT = 2;

  /** A bandit with one position and binary rewards. */
  SimulatedBandit(double[] logging, double[] target, double[] clickRates) {
    this(logging, target, clickRates, 1, 0, 1, false);
  }

  double computeValue(double[] policy) {
    double value = 0;
    for (int position = 0; position < positionCount; position++) {
      value += baseReward;
      for (int action = 0; action < policy.length; action++) {
        value += policy[action] * clickReward * clickRates[action] / (position + 1);
      }
    }
    return value;
  }

  OffPolicyEstimator simulateLog(int decisionCount, RandomGenerator random) {
    int actionCount = logging.length;
    FeatureHasher contextHasher = new FeatureHasher("context", new Space.Discrete(actionCount));
    FeatureHasher actionHasher = new FeatureHasher("action", new Space.Discrete(actionCount));
    List<List<SparseFeatures>> features = new ArrayList<>();
    double[][] targets = new double[CONTEXT_COUNT + positionCount][actionCount];
    for (int rotation = 0; rotation < targets.length; rotation++) {
      SparseFeatures context = contextHasher.hashValue((float) rotation);
      features.add(
          IntStream.range(0, actionCount)
              .mapToObj(action -> context.crossWith(actionHasher.hashValue((float) action)))
              .toList());
      for (int action = 0; action < actionCount; action++) {
        targets[rotation][(action + rotation) % actionCount] = target[action];
      }
    }
    OffPolicyEstimator estimator = new OffPolicyEstimator();
    for (int i = 0; i < decisionCount; i++) {
      // The positions share both draws, so they have distinct actions and correlated rewards.
      int action = sampleAction(random);
      double clickDraw = random.nextDouble();
      int context = random.nextInt(CONTEXT_COUNT);
      List<LoggedPosition> positions = new ArrayList<>();
      for (int position = 0; position < positionCount; position++) {
        double reward = baseReward;
        if (clickDraw < clickRates[action] / (position + 1)) {
          reward += clickReward * (hasRandomClickRewards ? random.nextExponential() : 1);
        }
        int rotation = context + position;
        positions.add(
            new LoggedPosition(
                (action + rotation) % actionCount,
                logging[action],
                reward,
                targets[rotation],
                features.get(rotation)::get));
      }
      estimator.addDecision(positions);
    }
    return estimator;
  }

  private int sampleAction(RandomGenerator random) {
    double remainder = random.nextDouble();
    int action = 0;
    while (action < logging.length - 1 && remainder >= logging[action]) {
      remainder -= logging[action++];
    }
    return action;
  }
}
