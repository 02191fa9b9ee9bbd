package dev.freshet.learning.preprocessing;

import dev.freshet.learning.outliers.ExtremeValues;

/**
 * A running mean and variance that exclude outliers. Extreme values enter the running sums only
 * when others displace them. Until then they count only while they are not outliers, so the result
 * does not depend on when an outlier arrived.
 */
public final class RobustMeanStd {
  /** The statistics of the values that are not in {@link #extremes}. */
  public final RunningMeanStd interior = new RunningMeanStd();

  public final ExtremeValues extremes = new ExtremeValues();

  private final RunningMeanStd extremeInliers = new RunningMeanStd();
  private final RunningMeanStd union = new RunningMeanStd();

  /** Whether {@link #extremeInliers} must be recomputed. */
  private boolean extremesChanged = true;

  public void addSample(float value) {
    float displaced = extremes.addValue(value);
    extremesChanged |= displaced != value;
    if (!Float.isNaN(displaced)) {
      interior.addSample(displaced);
    }
  }

  /** Returns the statistics of all values except outliers. The next call overwrites the result. */
  public RunningMeanStd computeStatistics() {
    if (extremesChanged) {
      extremeInliers.clear();
      extremes.forEachInlier(extremeInliers::addSample);
      extremesChanged = false;
    }
    union.setToUnion(interior, extremeInliers);
    return union;
  }
}
