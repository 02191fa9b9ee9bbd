package dev.freshet.policy.estimation;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;

/** The running count, mean and variance of a sample, by Welford's algorithm. */
public final class SampleMoments {
  private long count;
  private double mean;
  private double sumOfSquares;

  public void addSample(double value) {
    double deviation = value - mean;
    mean += deviation / (double) ++count;
    sumOfSquares += deviation * (value - mean);
  }

  public long getCount() {
    return count;
  }

  /** Returns 0 for an empty sample. */
  public double getMean() {
    return mean;
  }

  /** Returns the sum of the squared deviations from the mean. */
  public double getSumOfSquares() {
    return sumOfSquares;
  }

  /** Returns the standard error of the mean, which is infinite for fewer than two values. */
  public double getStandardError() {
    return count < 2
        ? Double.POSITIVE_INFINITY
        : Math.sqrt(sumOfSquares / (double) (count - 1) / (double) count);
  }

  public void writeTo(DataOutput out) throws IOException {
    out.writeLong(count);
    out.writeDouble(mean);
    out.writeDouble(sumOfSquares);
  }

  /** Replaces this sample with the one that {@link #writeTo} stored. */
  public void readFrom(DataInput in) throws IOException {
    count = in.readLong();
    mean = in.readDouble();
    sumOfSquares = in.readDouble();
  }
}
