package dev.freshet.policy.estimation;

import dev.freshet.policy.estimation.MeanEstimator.Terms;
import java.util.IntSummaryStatistics;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/**
 * Estimates a target policy's mean reward for a decision from the decisions of a logging policy, in
 * one pass: by inverse propensity scoring (IPS; Horvitz and Thompson, 1952), self-normalized IPS
 * (SNIPS; Swaminathan and Joachims, 2015), and the doubly robust estimator (DR; Dudik, Langford and
 * Li, 2011).
 *
 * <p>A decision's reward is the sum over its positions. A position's expected reward must depend
 * only on the context, the position, its own action and, with prefix weights, the earlier actions.
 * The rewards of a decision may be correlated.
 */
public final class OffPolicyEstimator {
  private static final double MIN_EFFECTIVE_SAMPLES = 100;

  // The mean importance weight differs from 1 only if it exceeds both of these.
  private static final double MEAN_WEIGHT_TOLERANCE = 0.01;
  private static final double MEAN_WEIGHT_Z_SCORE = 4;

  private final RewardModel rewardModel = new RewardModel();
  private final MeanEstimator logging = new MeanEstimator();
  private final MeanEstimator ips = new MeanEstimator();
  private final MeanEstimator doublyRobust = new MeanEstimator();
  private final IntSummaryStatistics positionCounts = new IntSummaryStatistics();
  private double weightSum;
  private double weightedRewardSum;
  private double squaredWeightSum;
  private RewardBounds knownRewards;

  /** Creates an estimator whose intervals assume that rewards stay within their logged range. */
  public OffPolicyEstimator() {
    this(Double.NEGATIVE_INFINITY, Double.POSITIVE_INFINITY);
  }

  /**
   * Creates an estimator whose intervals also allow for rewards beyond the logged range.
   *
   * @param minReward the lowest possible reward of a position, or negative infinity if unknown
   * @param maxReward the highest possible reward of a position, or positive infinity if unknown
   */
  public OffPolicyEstimator(double minReward, double maxReward) {
    knownRewards = RewardBounds.EMPTY.includeReward(minReward).includeReward(maxReward);
  }

  /** Adds a decision with one or more {@code positions}, in slate order. */
  public void addDecision(List<LoggedPosition> positions) {
    int count = positions.size();
    if (count == 0) {
      throw new IllegalArgumentException("positions is empty; expected at least one");
    }
    double reward = 0;
    double weightedReward = 0;
    double weight = 0;
    double controlVariate = 0;
    for (int i = 0; i < count; i++) {
      LoggedPosition position = positions.get(i);
      double positionWeight = position.getImportanceWeight();
      reward += position.reward();
      weightedReward += positionWeight * position.reward();
      weight += positionWeight;
      squaredWeightSum += positionWeight * positionWeight;
      controlVariate += computeControlVariate(i, position);
    }
    // Learning only after all positions are scored keeps the doubly robust estimate unbiased.
    for (int i = 0; i < count; i++) {
      LoggedPosition position = positions.get(i);
      rewardModel.learnReward(
          i,
          position.features().apply(position.actionIndex()),
          position.reward(),
          position.getImportanceWeight());
      knownRewards = knownRewards.includeReward(position.reward());
    }
    positionCounts.accept(count);
    weightSum += weight;
    weightedRewardSum += weightedReward;
    logging.addDecision(reward, new Terms(0, count, 0), knownRewards);
    ips.addDecision(weightedReward, new Terms(0, weight, weight - count), knownRewards);
    doublyRobust.addDecision(weightedReward, new Terms(controlVariate, weight, 0), knownRewards);
  }

  /** Returns the target policy's predicted reward minus its IPS estimate, which has mean 0. */
  private double computeControlVariate(int index, LoggedPosition position) {
    if (getDecisionCount() == 0) {
      return 0;
    }
    double sum = 0;
    for (int action = 0; action < position.targetProbabilities().length; action++) {
      double coefficient =
          position.prefixWeight() * position.targetProbabilities()[action]
              - (action == position.actionIndex() ? position.getImportanceWeight() : 0);
      if (coefficient != 0) {
        double prediction = rewardModel.predictReward(index, position.features().apply(action));
        // A coefficient of the model can overflow if rewards are near the limits of a float.
        sum +=
            Double.isNaN(prediction)
                ? 0
                : coefficient * Math.clamp(prediction, knownRewards.min(), knownRewards.max());
      }
    }
    return sum;
  }

  public long getDecisionCount() {
    return positionCounts.getCount();
  }

  /** Returns the mean reward of the logging policy. */
  public Estimate estimateLoggingPolicy() {
    return estimateMean(logging);
  }

  public Estimate estimateIps() {
    return coverMissingActions(estimateMean(ips));
  }

  /**
   * Returns the IPS estimate divided by the mean importance weight of all positions, which is NaN
   * if the target policy takes none of the logged actions.
   */
  public Estimate estimateSnips() {
    if (weightSum == 0) {
      return Estimate.UNDEFINED;
    }
    double slateSize = positionCounts.getAverage();
    return coverMissingActions(
        ips.estimateRatio(
            slateSize * weightedRewardSum / weightSum,
            1 / slateSize,
            getPositionBounds(),
            getDecisionBounds()));
  }

  /** Returns the doubly robust estimate, in which each decision has a model of the earlier ones. */
  public Estimate estimateDoublyRobust() {
    return coverMissingActions(estimateMean(doublyRobust));
  }

  private Estimate estimateMean(MeanEstimator estimator) {
    return estimator.estimateMean(getPositionBounds(), getDecisionBounds());
  }

  /**
   * If the importance weights are too low, the log lacks actions of the target policy. The interval
   * is then that of IPS, which describes the logged actions, plus any reward for the others.
   */
  private Estimate coverMissingActions(Estimate estimate) {
    SampleMoments excess = ips.getExcessWeights();
    if (weightSum > 0 && !(hasUnexpectedMeanWeight() && excess.getMean() < 0)) {
      return estimate;
    }
    double missingWeight =
        Math.min(positionCounts.getAverage(), 2 * excess.getStandardError() - excess.getMean());
    Estimate logged = estimateMean(ips);
    RewardBounds rewards = getPositionBounds();
    RewardBounds limits = getDecisionBounds();
    double low = logged.low() + missingWeight * Math.min(0, rewards.min());
    double high = logged.high() + missingWeight * Math.max(0, rewards.max());
    return new Estimate(
        estimate.value(),
        Math.min(estimate.value(), Math.max(low, limits.min())),
        Math.max(estimate.value(), Math.min(high, limits.max())));
  }

  /**
   * Constant rewards, such as a log without clicks, have no range, so 0 and 1 are assumed possible.
   */
  private RewardBounds getPositionBounds() {
    return knownRewards.min() < knownRewards.max()
        ? knownRewards
        : knownRewards.includeReward(0).includeReward(1);
  }

  private RewardBounds getDecisionBounds() {
    RewardBounds rewards = getPositionBounds();
    return new RewardBounds(
        rewards.min() * (rewards.min() < 0 ? positionCounts.getMax() : positionCounts.getMin()),
        rewards.max() * (rewards.max() > 0 ? positionCounts.getMax() : positionCounts.getMin()));
  }

  /** Returns Kish's effective sample size of the positions, divided by the mean slate size. */
  public double getEffectiveSampleSize() {
    return squaredWeightSum > 0
        ? weightSum * weightSum / squaredWeightSum / positionCounts.getAverage()
        : 0;
  }

  /** If the logging policy covers every target action, the importance weights have mean 1. */
  private boolean hasUnexpectedMeanWeight() {
    SampleMoments excess = ips.getExcessWeights();
    return Math.abs(excess.getMean())
        > Math.max(
            MEAN_WEIGHT_TOLERANCE * positionCounts.getAverage(),
            MEAN_WEIGHT_Z_SCORE * excess.getStandardError());
  }

  /**
   * Returns the reason that the estimates are unreliable, or empty if the policies overlap
   * sufficiently.
   */
  public Optional<String> diagnosePoorOverlap() {
    if (getEffectiveSampleSize() < MIN_EFFECTIVE_SAMPLES) {
      return Optional.of(
          String.format(
              Locale.ROOT,
              "the effective sample size is %.1f; expected at least %.0f",
              getEffectiveSampleSize(),
              MIN_EFFECTIVE_SAMPLES));
    }
    return hasUnexpectedMeanWeight()
        ? Optional.of(
            String.format(
                Locale.ROOT,
                "the importance weights average %.3g instead of 1, so the log lacks actions that this policy takes, or its probabilities are wrong",
                weightSum / (double) positionCounts.getSum()))
        : Optional.empty();
  }
}
