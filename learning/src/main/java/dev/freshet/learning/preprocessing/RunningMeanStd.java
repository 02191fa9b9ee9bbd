package dev.freshet.learning.preprocessing;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;

/** The running mean and variance of a stream of values, by Welford's algorithm. */
public final class RunningMeanStd {
  private long count;
  private double mean;
  private double squaredDeviationSum;

  /** Sets the statistics as if {@code sampleCount} samples had produced them. */
  public void initializeFrom(
      long sampleCount, float initialMean, float inverseStd, double epsilon) {
    count = sampleCount;
    mean = initialMean;
    squaredDeviationSum =
        inverseStd == 0 ? 0 : (double) count * Math.max(0, Math.pow(inverseStd, -2) - epsilon);
  }

  void addSample(double value) {
    count++;
    double delta = value - mean;
    mean += delta / (double) count;
    squaredDeviationSum += delta * (value - mean);
  }

  void clear() {
    count = 0;
    mean = 0;
    squaredDeviationSum = 0;
  }

  /** Sets this to the statistics of the samples of both arguments (Chan et al., 1979). */
  void setToUnion(RunningMeanStd first, RunningMeanStd second) {
    count = first.count + second.count;
    double delta = second.mean - first.mean;
    double secondShare = second.count == 0 ? 0 : (double) second.count / (double) count;
    mean = first.mean + delta * secondShare;
    squaredDeviationSum =
        first.squaredDeviationSum
            + second.squaredDeviationSum
            + delta * delta * (double) first.count * secondShare;
  }

  public long getCount() {
    return count;
  }

  public float getMean() {
    return (float) mean;
  }

  /**
   * Returns {@code 1 / sqrt(variance + epsilon)}. If {@code epsilon} is 0 and the samples differ by
   * no more than float32 rounding, returns 0.
   */
  public float getInverseStd(double epsilon) {
    double variance = count < 2 ? 1 : squaredDeviationSum / (double) count;
    double std = Math.sqrt(variance + epsilon);
    return epsilon == 0 && std <= Math.ulp(getMean())
        ? 0
        : (float) Math.min(1 / std, Float.MAX_VALUE);
  }

  /** Writes the state except the count, which several instances may share. */
  public void writeMoments(DataOutput out) throws IOException {
    out.writeDouble(mean);
    out.writeDouble(squaredDeviationSum);
  }

  public void readMoments(long sampleCount, DataInput in) throws IOException {
    count = sampleCount;
    mean = in.readDouble();
    squaredDeviationSum = in.readDouble();
  }
}
