package dev.freshet.policy.estimation;

/**
 * The distribution of a sum of samples with independent exponential weights. It is evaluated
 * without resampling, by the saddlepoint approximation r* (Barndorff-Nielsen).
 *
 * @param counts the number of samples that have each of {@code values}
 */
record BayesianBootstrap(double[] values, double[] counts) {
  /** The standard normal quantile for a tail of 2.5%. */
  private static final double CRITICAL_Z_SCORE = 1.959964;

  /** Below this root of the likelihood ratio, r* is numerically unstable and far from critical. */
  private static final double MIN_LIKELIHOOD_ROOT = 0.5;

  private static final int MAX_ITERATIONS = 100;
  private static final double Z_SCORE_TOLERANCE = 1e-5;

  /** Returns whether the sum is positive with a probability below 2.5%. */
  boolean isSignificantlyNegative() {
    double sum = 0;
    double max = 0;
    for (int i = 0; i < values.length; i++) {
      sum += counts[i] * values[i];
      max = Math.max(max, values[i]);
    }
    if (sum >= 0 || max == 0) {
      return sum < 0;
    }
    // Minimizes the cumulant generating function, -sum(count * log(1 - tilt * value)), by Newton's
    // method. A step that leaves the bracket is replaced by bisection.
    double low = 0;
    double high = 1 / max;
    double tilt = 0;
    double curvature = 0;
    for (int iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
      double gradient = 0;
      curvature = 0;
      for (int i = 0; i < values.length; i++) {
        double tilted = values[i] / (1 - tilt * values[i]);
        gradient += counts[i] * tilted;
        curvature += counts[i] * tilted * tilted;
      }
      if (Math.abs(gradient) < Z_SCORE_TOLERANCE * Math.sqrt(curvature)) {
        break;
      }
      if (gradient < 0) {
        low = tilt;
      } else {
        high = tilt;
      }
      double next = tilt - gradient / curvature;
      tilt = next > low && next < high ? next : (low + high) / 2;
    }
    double logLikelihoodRatio = 0;
    for (int i = 0; i < values.length; i++) {
      logLikelihoodRatio += counts[i] * Math.log1p(-tilt * values[i]);
    }
    double root = Math.sqrt(2 * logLikelihoodRatio);
    return root > MIN_LIKELIHOOD_ROOT
        && root + Math.log(tilt * Math.sqrt(curvature) / root) / root > CRITICAL_Z_SCORE;
  }
}
