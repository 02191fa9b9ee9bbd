package dev.freshet.learning.ranking;

import dev.freshet.policy.ranking.RankingParameters.RewardLink;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;

/**
 * The range of the rewards, and their dispersion: the ratio of their variance to that of clicks
 * with the same mean. With both, a logistic model fits rewards of any scale by quasi-likelihood.
 */
final class RewardStatistics {
  /** The number of recent steps that the moving averages mostly reflect. */
  private static final int WINDOW = 5000;

  /** The averages start as if from this many clicks with probability one half. */
  private static final int PRIOR_SAMPLES = 4;

  private static final double MIN_DISPERSION = 1e-4;

  RewardLink link = new RewardLink(0, 1, 0);

  /** Until the first reward other than 0, the range's upper end is provisional. */
  private boolean hasScale;

  private long count = PRIOR_SAMPLES;

  // Moving averages, with rewards as fractions of the range.
  private double meanFraction = 0.5;
  private double squaredError = 0.25;
  private double binomialVariance = 0.25;

  void initializeFrom(RewardLink initial) {
    link = initial;
    hasScale = true;
  }

  /** Widens the range to include {@code reward}, and keeps the mean prediction the same. */
  void includeReward(float reward) {
    if (reward == 0 || (hasScale && reward >= link.low() && reward <= link.high())) {
      return;
    }
    RewardLink widened =
        new RewardLink(
            Math.min(link.low(), reward), Math.max(hasScale ? link.high() : 0, reward), 0);
    double newMean =
        hasScale
            ? widened.toFraction(link.toReward(meanFraction))
            : reward > 0 ? meanFraction : 1 - meanFraction;
    hasScale = true;
    link =
        new RewardLink(
            widened.low(),
            widened.high(),
            (float) (link.offset() + computeLogit(newMean) - computeLogit(meanFraction)));
    // The dispersion stays at least as large, so the first rewards of a new scale are not
    // overrated.
    meanFraction = newMean;
  }

  private static double computeLogit(double fraction) {
    double bounded = Math.clamp(fraction, 1e-4, 1 - 1e-4);
    return StrictMath.log(bounded / (1 - bounded));
  }

  /** Records a reward and its prediction, both as fractions of the range. */
  void recordPrediction(double predicted, double observed) {
    double rate = 1.0 / (double) Math.min(++count, WINDOW);
    meanFraction += rate * (observed - meanFraction);
    squaredError += rate * ((observed - predicted) * (observed - predicted) - squaredError);
    binomialVariance += rate * (predicted * (1 - predicted) - binomialVariance);
  }

  /** Returns at most 1, which is the most that a correct model of bounded rewards can have. */
  double getDispersion() {
    return squaredError >= binomialVariance
        ? 1
        : Math.max(MIN_DISPERSION, squaredError / binomialVariance);
  }

  /** Returns the mean squared error of recent predictions, in the units of the rewards. */
  double getMeanSquaredError() {
    double range = (double) link.high() - link.low();
    return squaredError * range * range;
  }

  void writeTo(DataOutput out) throws IOException {
    out.writeFloat(link.low());
    out.writeFloat(link.high());
    out.writeFloat(link.offset());
    out.writeBoolean(hasScale);
    out.writeLong(count);
    out.writeDouble(meanFraction);
    out.writeDouble(squaredError);
    out.writeDouble(binomialVariance);
  }

  void readFrom(DataInput in) throws IOException {
    link = new RewardLink(in.readFloat(), in.readFloat(), in.readFloat());
    hasScale = in.readBoolean();
    count = in.readLong();
    meanFraction = in.readDouble();
    squaredError = in.readDouble();
    binomialVariance = in.readDouble();
  }
}
