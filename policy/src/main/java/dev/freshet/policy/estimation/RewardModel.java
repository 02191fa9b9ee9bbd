package dev.freshet.policy.estimation;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * An online linear regression of the reward on hashed features, in constant memory.
 *
 * <p>A prediction is the position's mean reward plus a deviation, which a Kalman filter with a
 * diagonal covariance learns. The deviation is scaled by how well past deviations predicted their
 * rewards, so uninformative features add little noise.
 */
final class RewardModel {
  private static final int SLOT_BITS = 18;

  /** The prior variance of a coefficient, as a fraction of the noise variance. */
  private static final float PRIOR_VARIANCE = 0.4f;

  /** Keeps the learning rate above 0, so that the model follows drift. */
  private static final float MIN_VARIANCE = 1e-4f;

  private final float[] coefficients = new float[1 << SLOT_BITS];
  private final float[] variances = new float[1 << SLOT_BITS];

  /** The largest absolute value of each slot's feature, by which it is divided. */
  private final float[] scales = new float[1 << SLOT_BITS];

  private final List<SampleMoments> positionRewards = new ArrayList<>();

  // The sums for a regression of observed deviations on their predictions from earlier decisions.
  private double productSum;
  private double squaredProductSum;
  private double squaredPredictionSum;

  /** The slope of that regression, from 0 to 1. */
  private double shrinkage;

  RewardModel() {
    Arrays.fill(variances, PRIOR_VARIANCE);
    Arrays.fill(scales, Float.MIN_NORMAL);
  }

  double predictReward(int position, SparseFeatures features) {

    return getRewards(position).getMean() + shrinkage * predictDeviation(features);
  }

  /** Fits one reward. {@code importanceWeight} affects only the scale of the deviations. */
  void learnReward(int position, SparseFeatures features, double reward, double importanceWeight) {
    SampleMoments rewards = getRewards(position);
    rewards.addSample(reward);
    double deviation = reward - rewards.getMean();
    double prediction = predictDeviation(features);
    updateShrinkage(prediction, deviation, importanceWeight);

    double errorVariance = 1;
    for (int i = 0; i < features.hashes().length; i++) {
      int slot = getSlot(features.hashes()[i]);
      scales[slot] = Math.max(scales[slot], Math.abs(features.values()[i]));
      double input = normalizeValue(slot, features.values()[i]);
      errorVariance += variances[slot] * input * input;
    }
    for (int i = 0; i < features.hashes().length; i++) {
      int slot = getSlot(features.hashes()[i]);
      double input = normalizeValue(slot, features.values()[i]);
      double gain = variances[slot] * input / errorVariance;
      coefficients[slot] += (float) (gain * (deviation - prediction));
      variances[slot] = Math.max(MIN_VARIANCE, (float) (variances[slot] * (1 - gain * input)));
    }
  }

  private void updateShrinkage(double prediction, double deviation, double importanceWeight) {
    double product = importanceWeight * prediction * deviation;
    productSum += product;
    squaredProductSum += product * product;
    squaredPredictionSum += importanceWeight * prediction * prediction;
    // Subtracting one standard error keeps a single heavily weighted reward from setting the slope.
    double evidence = productSum - Math.sqrt(squaredProductSum);
    shrinkage = evidence > 0 ? Math.min(1, evidence / squaredPredictionSum) : 0;
  }

  private double predictDeviation(SparseFeatures features) {
    double sum = 0;
    for (int i = 0; i < features.hashes().length; i++) {
      int slot = getSlot(features.hashes()[i]);
      sum += coefficients[slot] * normalizeValue(slot, features.values()[i]);
    }
    return sum;
  }

  private double normalizeValue(int slot, float value) {
    return Math.abs(value) < scales[slot] ? value / scales[slot] : Math.signum(value);
  }

  /** Uses Fibonacci hashing, so that identifiers need not be uniformly distributed. */
  private static int getSlot(int hash) {
    return (hash * 0x9E3779B9) >>> (Integer.SIZE - SLOT_BITS);
  }

  private SampleMoments getRewards(int position) {
    while (positionRewards.size() <= position) {
      positionRewards.add(new SampleMoments());
    }
    return positionRewards.get(position);
  }
}
