package dev.freshet.policy.estimation;

import java.util.HashMap;
import java.util.Map;

/**
 * Summarizes pairs (x, y) in logarithmic bins, eight for each power of two on each axis, so its
 * size depends on the range of the values and not on their count. Each bin has exact first and
 * second moments.
 */
final class PairHistogram {
  /** The leading bits of a double that select a bin: sign, exponent, and 3 of the mantissa. */
  private static final int KEY_BITS = 15;

  private static final class Bin {
    final SampleMoments x = new SampleMoments();
    final SampleMoments y = new SampleMoments();
    double deviationProductSum;
  }

  private final Map<Integer, Bin> bins = new HashMap<>();

  void addPair(double x, double y) {
    Bin bin = bins.computeIfAbsent((getKey(x) << KEY_BITS) | getKey(y), key -> new Bin());
    double deviation = x - bin.x.getMean();
    bin.x.addSample(x);
    bin.y.addSample(y);
    bin.deviationProductSum += deviation * (y - bin.y.getMean());
  }

  /**
   * Returns the samples {@code xScale * x + yScale * y + offset}, and {@code extraSample}. A bin
   * becomes two points with its mean and variance.
   */
  BayesianBootstrap projectSamples(
      double xScale, double yScale, double offset, double extraSample) {
    double[] values = new double[2 * bins.size() + 1];
    double[] counts = new double[values.length];
    int next = 0;
    for (Bin bin : bins.values()) {
      double count = (double) bin.x.getCount();
      double mean = xScale * bin.x.getMean() + yScale * bin.y.getMean() + offset;
      double sumOfSquares =
          xScale * xScale * bin.x.getSumOfSquares()
              + yScale * yScale * bin.y.getSumOfSquares()
              + 2 * xScale * yScale * bin.deviationProductSum;
      double standardDeviation = Math.sqrt(Math.max(0, sumOfSquares) / count);
      for (int sign = -1; sign <= 1; sign += 2) {
        values[next] = mean + sign * standardDeviation;
        counts[next++] = count / 2;
      }
    }
    values[next] = extraSample;
    counts[next] = 1;
    return new BayesianBootstrap(values, counts);
  }

  private static int getKey(double value) {
    return (int) (Double.doubleToRawLongBits(value) >>> (Long.SIZE - KEY_BITS));
  }
}
