package dev.freshet.policy.estimation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class OffPolicyEstimatorTest {
  private static final double[] CLICK_RATES = {0.1, 0.3, 0.05, 0.2};

  private static LoggedPosition createPosition(
      int action, double loggingProbability, double reward, double... target) {
    return new LoggedPosition(
        action,
        loggingProbability,
        reward,
        target,
        index -> new SparseFeatures(new int[] {index}, new float[] {1}));
  }

  @Test
  void slateEstimatesEqualDirectComputation() {
    OffPolicyEstimator estimator = new OffPolicyEstimator();
    // The importance weights are 2 and 0.5, then 3 and 1.
    estimator.addDecision(
        List.of(createPosition(0, 0.25, 1, 0.5, 0.5), createPosition(1, 0.5, -2, 0.75, 0.25)));
    estimator.addDecision(
        List.of(createPosition(1, 0.25, 4, 0.25, 0.75), createPosition(0, 0.5, 0, 0.5, 0.5)));

    assertThat(estimator.getDecisionCount()).isEqualTo(2);
    assertThat(estimator.estimateLoggingPolicy().value()).isEqualTo((-1 + 4) / 2.0);
    assertThat(estimator.estimateIps().value()).isEqualTo((1 + 12) / 2.0);
    assertThat(estimator.estimateSnips().value()).isEqualTo(6.5 / (6.5 / 4));
    // The model predicts 0 for the first decision, and each position's first reward for the second.
    assertThat(estimator.estimateDoublyRobust().value())
        .isEqualTo((1 + (1 + 3 * (4 - 1)) + (-2 + (0 + 2))) / 2.0);
    assertThat(estimator.getEffectiveSampleSize()).isEqualTo(6.5 * 6.5 / 14.25 / 2);
  }

  /** A model that had seen any position of the decision that it scores would add a bias. */
  @Test
  void doublyRobustEstimateIsExactlyUnbiased() {
    int decisionCount = 5;
    double[] logging = {0.8, 0.2};
    double[] rewards = {-1, 5};
    double expectation = 0;
    for (int log = 0; log < 1 << decisionCount; log++) {
      OffPolicyEstimator estimator = new OffPolicyEstimator();
      double logProbability = 1;
      for (int i = 0; i < decisionCount; i++) {
        int first = (log >> i) & 1;
        int second = 1 - first;
        logProbability *= logging[first];
        estimator.addDecision(
            List.of(
                createPosition(first, logging[first], rewards[first], 0.3, 0.7),
                createPosition(second, logging[first], rewards[second] / 2, 0.7, 0.3)));
      }
      expectation += logProbability * estimator.estimateDoublyRobust().value();
    }
    assertThat(expectation).isCloseTo((-0.3 + 0.7 * 5) + (-0.7 + 0.3 * 5) / 2, within(1e-12));
  }

  @ParameterizedTest
  @CsvSource({
    "0, 100, 0, 0.036217",
    "1, 100, 0.000253, 0.054459",
    "5, 10, 0.187086, 0.812914",
    "20, 1000, 0.012258, 0.030720",
    "100, 100, 0.963783, 1"
  })
  void intervalOfBinaryRewardsIsClopperPearson(
      int clickCount, int decisionCount, double low, double high) {
    OffPolicyEstimator estimator = new OffPolicyEstimator();
    for (int i = 0; i < decisionCount; i++) {
      estimator.addDecision(List.of(createPosition(0, 1, i < clickCount ? 1 : 0, 1)));
    }
    Estimate estimate = estimator.estimateLoggingPolicy();
    assertThat(estimate.low()).isCloseTo(low, withinPercentage(clickCount == 1 ? 10 : 0.5));
    assertThat(estimate.high()).isCloseTo(high, withinPercentage(1));
  }

  @Test
  void identicalPositionsScaleIntervalWithoutNarrowingIt() {
    OffPolicyEstimator single = new OffPolicyEstimator();
    OffPolicyEstimator slates = new OffPolicyEstimator();
    for (int i = 0; i < 300; i++) {
      LoggedPosition position = createPosition(i % 2, 0.5, i % 7 == 0 ? 1 : 0, 0.2, 0.8);
      single.addDecision(List.of(position));
      slates.addDecision(List.of(position, position, position));
    }
    assertThat(slates.estimateSnips().low())
        .isCloseTo(3 * single.estimateSnips().low(), withinPercentage(0.1));
    assertThat(slates.estimateIps().high())
        .isCloseTo(3 * single.estimateIps().high(), withinPercentage(0.1));
  }

  @Test
  void estimatesMeanRewardOfSlatesThatVaryInSize() {
    OffPolicyEstimator estimator = new OffPolicyEstimator();
    SplittableRandom random = new SplittableRandom(0);
    for (int i = 0; i < 10_000; i++) {
      List<LoggedPosition> positions = new ArrayList<>();
      for (int remaining = random.nextInt(1, 4); remaining > 0; remaining--) {
        int action = random.nextInt(2);
        positions.add(createPosition(action, 0.5, action, 0.2, 0.8));
      }
      estimator.addDecision(positions);
    }
    assertThat(
            List.of(
                estimator.estimateIps(),
                estimator.estimateSnips(),
                estimator.estimateDoublyRobust()))
        .allSatisfy(estimate -> {
          assertThat(2 * 0.8).isBetween(estimate.low(), estimate.high());
          assertThat(estimate.high() - estimate.low()).isLessThan(0.06);
        });
  }

  @Test
  void intervalSpansAllRewardsIfNoLoggedActionMatches() {
    OffPolicyEstimator estimator = new OffPolicyEstimator(-3, 7);
    estimator.addDecision(List.of(createPosition(0, 0.5, 1, 0, 1)));
    assertThat(estimator.estimateIps()).isEqualTo(new Estimate(0, -3, 7));
    assertThat(estimator.estimateDoublyRobust()).isEqualTo(new Estimate(0, -3, 7));
    assertThat(estimator.estimateSnips().value()).isNaN();
  }

  @Test
  void reportsPoorOverlap() {
    SplittableRandom random = new SplittableRandom(0);
    SimulatedBandit rareAction =
        new SimulatedBandit(
            new double[] {0.99, 0.01, 0, 0}, new double[] {0, 1, 0, 0}, CLICK_RATES);
    assertThat(rareAction.simulateLog(3000, random).diagnosePoorOverlap())
        .get()
        .asString()
        .contains("effective sample size");
    SimulatedBandit missingActions =
        new SimulatedBandit(
            new double[] {0.5, 0.5, 0, 0},
            new double[] {0.25, 0.25, 0.25, 0.25},
            CLICK_RATES,
            2,
            0,
            1,
            false);
    assertThat(missingActions.simulateLog(3000, random).diagnosePoorOverlap())
        .get()
        .asString()
        .contains("average 0.500", "lacks actions");
  }

  @Test
  void rejectsInvalidDecisions() {
    assertThatThrownBy(() -> createPosition(2, 0.5, 1, 0.5, 0.5))
        .hasMessage("has the action index 2; expected 0 to 1");
    assertThatThrownBy(() -> createPosition(0, 0, 1, 1)).hasMessageContaining("probability 0.0");
    assertThatThrownBy(() -> createPosition(0, 1, Double.NaN, 1))
        .hasMessageContaining("reward NaN");
    assertThatThrownBy(() -> createPosition(0, 1, 1, 1, 1)).hasMessageContaining("sum 2.0");
    assertThatThrownBy(() -> new OffPolicyEstimator().addDecision(List.of()))
        .hasMessageContaining("positions is empty");
  }
}
