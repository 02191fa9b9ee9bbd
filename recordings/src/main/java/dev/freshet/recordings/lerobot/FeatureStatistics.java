package dev.freshet.recordings.lerobot;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;

/**
 * LeRobot's statistics of a feature, for each element of a vector or each channel of an image.
 * Quantiles come from a bounded reservoir sample, and the others are exact.
 */
final class FeatureStatistics {
  private static final List<String> NAMES =
      List.of("min", "max", "mean", "std", "q01", "q10", "q50", "q90", "q99");

  private static final int MAX_SAMPLES = 10_000;
  private static final int MAX_SAMPLE_ELEMENTS = 1 << 21;

  private final int width;
  private final boolean isImage;
  private final double[] min;
  private final double[] max;
  private final double[] mean;
  private final double[] squaredDeviations;
  private final List<float[]> samples = new ArrayList<>();
  private final int sampleCapacity;
  private final SplittableRandom random = new SplittableRandom(0);
  private long valueCount;
  private long frameCount;

  FeatureStatistics(Feature feature) {
    width = feature.isVisual() ? feature.shape().getLast() : feature.getElementCount();
    isImage = feature.isVisual();
    min = new double[width];
    max = new double[width];
    mean = new double[width];
    squaredDeviations = new double[width];
    Arrays.fill(min, Double.POSITIVE_INFINITY);
    Arrays.fill(max, Double.NEGATIVE_INFINITY);
    sampleCapacity = Math.min(MAX_SAMPLES, MAX_SAMPLE_ELEMENTS / width);
  }

  void addFrame(float[] elements) {
    frameCount++;
    for (int start = 0; start < elements.length; start += width) {
      valueCount++;
      // Welford's algorithm.
      for (int i = 0; i < width; i++) {
        double value = elements[start + i];
        double deviation = value - mean[i];
        mean[i] += deviation / valueCount;
        squaredDeviations[i] += deviation * (value - mean[i]);
        min[i] = Math.min(min[i], value);
        max[i] = Math.max(max[i], value);
      }
      if (samples.size() < sampleCapacity) {
        samples.add(Arrays.copyOfRange(elements, start, start + width));
      } else {
        long slot = random.nextLong(valueCount);
        if (slot < sampleCapacity) {
          System.arraycopy(elements, start, samples.get((int) slot), 0, width);
        }
      }
    }
  }

  /** Returns each statistic by name. An image's run from 0 to 1, and have the shape [3, 1, 1]. */
  Map<String, List<Object>> computeValues() {
    Map<String, List<Object>> values = new LinkedHashMap<>();
    for (int index = 0; index < width; index++) {
      double[] statistics = computeElementValues(index);
      for (int i = 0; i < statistics.length; i++) {
        values
            .computeIfAbsent(NAMES.get(i), any -> new ArrayList<>())
            .add(isImage ? List.of(List.of(statistics[i] / 255)) : statistics[i]);
      }
    }
    values.put("count", List.of(frameCount));
    return values;
  }

  private double[] computeElementValues(int index) {
    double[] sorted = samples.stream().mapToDouble(sample -> sample[index]).sorted().toArray();
    return new double[] {
      min[index],
      max[index],
      mean[index],
      Math.sqrt(squaredDeviations[index] / valueCount),
      interpolateQuantile(sorted, 0.01),
      interpolateQuantile(sorted, 0.1),
      interpolateQuantile(sorted, 0.5),
      interpolateQuantile(sorted, 0.9),
      interpolateQuantile(sorted, 0.99)
    };
  }

  private static double interpolateQuantile(double[] sorted, double fraction) {
    double position = fraction * (sorted.length - 1);
    double below = sorted[(int) position];
    return below + (position - Math.floor(position)) * (sorted[(int) Math.ceil(position)] - below);
  }
}
