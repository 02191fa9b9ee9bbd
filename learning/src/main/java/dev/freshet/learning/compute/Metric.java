package dev.freshet.learning.compute;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.backend.MovingAverage;
import dev.freshet.learning.compute.torch.DeviceToHost;
import java.util.List;
import java.util.Map;

/**
 * One or more scalars that an algorithm reports, as moving averages that are kept on the device.
 * Scalars that are recorded together share the cost of averaging.
 */
public final class Metric {
  // These strings are persisted in the names of checkpoint sections.
  static final String NAME_PREFIX = "metric/";
  private static final String COUNT_SUFFIX = "/count";

  private final List<String> names;
  private final Trainer trainer;
  private final Parameters means;
  private final MovingAverage average;

  Metric(List<String> names, int window, Trainer trainer) {
    this.names = names;
    this.trainer = trainer;
    String vectorName = NAME_PREFIX + String.join(",", names);
    means = trainer.parameters(vectorName, new float[names.size()]);
    Parameters counts = trainer.parameters(vectorName + COUNT_SUFFIX, new float[names.size()]);
    average = trainer.createMovingAverage(means, counts, window);
  }

  /**
   * Adds a sample to the moving average of a metric with one name.
   *
   * @param values a tensor whose mean is the sample; ignored if that mean is not finite
   */
  public void record(NDArray values) {
    recordMeans(List.of(trainer.toMatrix(values)));
  }

  /**
   * Adds a sample to each moving average.
   *
   * @param values for each name, a matrix whose mean is the sample; ignored if that is not finite
   */
  public void recordMeans(List<Matrix> values) {
    if (values.size() != names.size()) {
      throw new IllegalArgumentException(
          "values has %d matrices; expected one for each of %s".formatted(values.size(), names));
    }
    Matrix row = computeMean(values.getFirst());
    for (int i = 1; i < values.size(); i++) {
      row = row.concatColumns(computeMean(values.get(i)));
    }
    average.addSamples(row);
  }

  private static Matrix computeMean(Matrix values) {
    Matrix detached = values.stopGradient();
    return values.getRowCount() * values.getColumnCount() == 1 ? detached : detached.mean();
  }

  /** Discards the samples so far. Call during an update. */
  public void clear() {
    average.clear();
  }

  /** Adds the averages to {@code valuesByName}. This waits for the device. */
  void readValues(Map<String, Float> valuesByName) {
    float[] values = DeviceToHost.readFloats(means.values());
    for (int i = 0; i < values.length; i++) {
      valuesByName.put(names.get(i), values[i]);
    }
  }
}
