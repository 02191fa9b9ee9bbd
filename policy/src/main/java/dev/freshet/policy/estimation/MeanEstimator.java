package dev.freshet.policy.estimation;

import java.util.function.DoublePredicate;
import org.jspecify.annotations.Nullable;

/**
 * Estimates the mean of importance-weighted samples, one for each decision.
 *
 * <p>Each end of the interval is a quantile of the Bayesian bootstrap, with one worst-case sample
 * added: a logged decision whose rewards are replaced by their bound. This is Gaffke's bound. It
 * equals the Clopper-Pearson interval for binary samples, and tends to the normal interval as the
 * sample count grows.
 */
final class MeanEstimator {
  private static final int MAX_BISECTIONS = 100;

  /** The error in an end of the interval, as a fraction of its distance from the estimate. */
  private static final double TOLERANCE = 1e-4;

  /**
   * The terms of a decision's sample that do not depend on its rewards.
   *
   * @param controlVariate what is added to the weighted rewards
   * @param weight the sum of the importance weights
   * @param excessWeight {@code weight} minus its expectation, for self-normalization
   */
  record Terms(double controlVariate, double weight, double excessWeight) {
    /** Returns the sample if every position has {@code reward}. */
    double computeSample(double reward) {
      return controlVariate + weight * reward;
    }
  }

  /** The decisions with the lowest and highest possible samples, and with the largest weight. */
  private record Extremes(Terms lowest, Terms highest, Terms heaviest) {}

  private final PairHistogram histogram = new PairHistogram();
  private final SampleMoments samples = new SampleMoments();
  private final SampleMoments excessWeights = new SampleMoments();
  private @Nullable Extremes extremes;

  /** Adds a decision. {@code rewards} are the bounds that are known so far. */
  void addDecision(double weightedReward, Terms terms, RewardBounds rewards) {
    double sample = weightedReward + terms.controlVariate();
    histogram.addPair(sample, terms.excessWeight());
    samples.addSample(sample);
    excessWeights.addSample(terms.excessWeight());
    Extremes old = extremes == null ? new Extremes(terms, terms, terms) : extremes;
    extremes =
        new Extremes(
            terms.computeSample(rewards.min()) < old.lowest().computeSample(rewards.min())
                ? terms
                : old.lowest(),
            terms.computeSample(rewards.max()) > old.highest().computeSample(rewards.max())
                ? terms
                : old.highest(),
            terms.weight() > old.heaviest().weight() ? terms : old.heaviest());
  }

  SampleMoments getExcessWeights() {
    return excessWeights;
  }

  /** Estimates the mean of the samples. See {@link #estimateRatio} for the parameters. */
  Estimate estimateMean(RewardBounds rewards, RewardBounds limits) {
    return estimateRatio(samples.getMean(), 0, rewards, limits);
  }

  /**
   * Adds an interval to {@code value}, which is the mean of the samples divided by the mean of
   * {@code 1 + normalization * excessWeight}.
   *
   * @param rewards the bounds of a position's reward
   * @param limits the bounds of a decision's reward, at which the interval is truncated
   */
  Estimate estimateRatio(
      double value, double normalization, RewardBounds rewards, RewardBounds limits) {
    Extremes worstCases = extremes;
    if (worstCases == null) {
      return Estimate.UNDEFINED;
    }
    return new Estimate(
        value,
        findBoundary(
            value,
            Math.min(value, limits.min()),
            mean -> isRejected(mean, -1, rewards.min(), normalization, worstCases)),
        findBoundary(
            value,
            Math.max(value, limits.max()),
            mean -> isRejected(mean, 1, rewards.max(), normalization, worstCases)));
  }

  /** Returns whether {@code mean} is too high, if {@code sign} is 1, or too low, if it is -1. */
  private boolean isRejected(
      double mean, int sign, double rewardBound, double normalization, Extremes worstCases) {
    double worstResidual = 0;
    for (Terms terms :
        new Terms[] {worstCases.lowest(), worstCases.highest(), worstCases.heaviest()}) {
      double residual =
          terms.computeSample(rewardBound) - mean * (1 + normalization * terms.excessWeight());
      worstResidual = Math.max(worstResidual, sign * residual);
    }
    return histogram
        .projectSamples(sign, -sign * mean * normalization, -sign * mean, worstResidual)
        .isSignificantlyNegative();
  }

  /** Returns the rejected mean that is nearest to {@code value}, or else {@code limit}. */
  private static double findBoundary(double value, double limit, DoublePredicate isRejected) {
    double inner = value;
    double outer = limit;
    for (int i = 0;
        i < MAX_BISECTIONS && Math.abs(outer - inner) > TOLERANCE * Math.abs(outer - value);
        i++) {
      double middle = (inner + outer) / 2;
      if (isRejected.test(middle)) {
        outer = middle;
      } else {
        inner = middle;
      }
    }
    return outer;
  }
}
