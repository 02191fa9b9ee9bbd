package dev.freshet.learning.compute.backend;

/**
 * A row of averages, which is updated without waiting for the device. Each is the exact mean until
 * it has as many samples as its window, and an exponential moving average from then on.
 */
public interface MovingAverage {
  /**
   * Adds one sample to each average, except for the elements of {@code row} that are not finite.
   */
  void addSamples(Matrix row);

  /** Discards all samples. */
  void clear();
}
