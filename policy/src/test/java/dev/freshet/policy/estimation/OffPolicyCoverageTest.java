package dev.freshet.policy.estimation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.params.provider.Arguments.argumentSet;

import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Checks the intervals and errors of the estimators on simulated logs. */
class OffPolicyCoverageTest {
  /** The number of decisions in all logs of a regime. */
  private static final int TOTAL_DECISIONS = 500_000;

  private static final double[] BALANCED = {0.5, 0.1, 0.3, 0.1};
  private static final double[] SKEWED = {0.9, 0.005, 0.075, 0.02};
  private static final double[] TARGET = {0.1, 0.6, 0.1, 0.2};
  private static final double[] UNIFORM = {0.25, 0.25, 0.25, 0.25};
  private static final double[] FREQUENT_CLICKS = {0.1, 0.7, 0.05, 0.4};

  /** Gives about 20 clicks in 1,000 decisions, under either logging policy. */
  private static final double[] RARE_CLICKS = {0.02, 0.05, 0.01, 0.03};

  /** The estimates of one estimator on many logs. */
  private record Outcomes(double trueValue, List<Estimate> estimates) {
    Outcomes(double trueValue) {
      this(trueValue, new ArrayList<>());
    }

    double computeCoverage() {
      return (double)
              estimates.stream().filter(e -> e.low() <= trueValue && trueValue <= e.high()).count()
          / estimates.size();
    }

    double computeRmse() {
      return Math.sqrt(
          estimates.stream()
              .mapToDouble(e -> Math.pow(e.value() - trueValue, 2))
              .average()
              .orElseThrow());
    }
  }

  /**
   * Each has a bandit, the size of a log, and the highest acceptable ratio of the errors of DR and
   * IPS.
   */
  static Stream<Arguments> createRegimes() {
    return Stream.of(
        argumentSet(
            "well-behaved", new SimulatedBandit(BALANCED, TARGET, FREQUENT_CLICKS), 250, 0.8),
        argumentSet("20 rewards", new SimulatedBandit(BALANCED, TARGET, RARE_CLICKS), 1000, 1.0),
        argumentSet(
            "heavy weights", new SimulatedBandit(SKEWED, TARGET, FREQUENT_CLICKS), 1000, 0.9),
        argumentSet(
            "20 rewards, heavy weights",
            new SimulatedBandit(SKEWED, TARGET, RARE_CLICKS),
            1000,
            1.0),
        argumentSet(
            "20 exponential rewards",
            new SimulatedBandit(BALANCED, TARGET, RARE_CLICKS, 1, 0, 40, true),
            1000,
            1.0),
        // The first of about five logged rewards of action 1 has the opposite sign to its
        // prediction,
        // which costs DR more than the others save.
        argumentSet(
            "rewards of both signs, heavy weights",
            new SimulatedBandit(SKEWED, UNIFORM, FREQUENT_CLICKS, 1, 2, -9, false),
            1000,
            1.15),
        argumentSet(
            "20 rewards above a cost",
            new SimulatedBandit(BALANCED, TARGET, RARE_CLICKS, 1, -1, 1, false),
            1000,
            0.4),
        argumentSet(
            "an action that is rarely logged",
            new SimulatedBandit(
                new double[] {0.333, 0.001, 0.333, 0.333}, UNIFORM, FREQUENT_CLICKS),
            1000,
            0.9),
        argumentSet(
            "slates of 3",
            new SimulatedBandit(BALANCED, TARGET, FREQUENT_CLICKS, 3, 0, 1, false),
            250,
            0.9));
  }

  @ParameterizedTest
  @MethodSource("createRegimes")
  void intervalsCoverTrueValueAndDoublyRobustReducesError(
      SimulatedBandit bandit, int decisionCount, double maxErrorRatio) {
    double trueValue = bandit.computeValue(bandit.target());
    Outcomes ips = new Outcomes(trueValue);
    Outcomes snips = new Outcomes(trueValue);
    Outcomes doublyRobust = new Outcomes(trueValue);
    Outcomes logging = new Outcomes(bandit.computeValue(bandit.logging()));
    RandomGenerator random = new SplittableRandom(0);
    for (int i = 0; i < TOTAL_DECISIONS / decisionCount; i++) {
      OffPolicyEstimator estimator = bandit.simulateLog(decisionCount, random);
      ips.estimates().add(estimator.estimateIps());
      snips.estimates().add(estimator.estimateSnips());
      doublyRobust.estimates().add(estimator.estimateDoublyRobust());
      logging.estimates().add(estimator.estimateLoggingPolicy());
    }
    assertThat(Stream.of(ips, snips, doublyRobust, logging).map(Outcomes::computeCoverage))
        .allSatisfy(coverage -> assertThat(coverage).isGreaterThanOrEqualTo(0.94));
    assertThat(doublyRobust.computeRmse() / ips.computeRmse()).isLessThan(maxErrorRatio);
  }

  @Test
  void intervalsOfLargeLogAreAsNarrowAsNormalIntervals() {
    int decisionCount = 200_000;
    SimulatedBandit bandit = new SimulatedBandit(BALANCED, TARGET, FREQUENT_CLICKS);
    double value = bandit.computeValue(TARGET);
    double ipsVariance = -value * value;
    double snipsVariance = 0;
    // With an exact model, only the variance of each action's reward remains.
    double doublyRobustVariance = 0;
    for (int action = 0; action < TARGET.length; action++) {
      double factor = TARGET[action] * TARGET[action] / BALANCED[action];
      double rate = FREQUENT_CLICKS[action];
      ipsVariance += factor * rate;
      snipsVariance += factor * (rate * (1 - rate) + Math.pow(rate - value, 2));
      doublyRobustVariance += factor * rate * (1 - rate);
    }
    OffPolicyEstimator estimator = bandit.simulateLog(decisionCount, new SplittableRandom(0));
    assertNormalWidth(estimator.estimateIps(), ipsVariance / decisionCount);
    assertNormalWidth(estimator.estimateSnips(), snipsVariance / decisionCount);
    assertNormalWidth(estimator.estimateDoublyRobust(), doublyRobustVariance / decisionCount);
    assertThat(estimator.diagnosePoorOverlap()).isEmpty();
  }

  private static void assertNormalWidth(Estimate estimate, double variance) {
    assertThat((estimate.high() - estimate.low()) / (2 * 1.96 * Math.sqrt(variance)))
        .isCloseTo(1, within(0.03));
  }
}
