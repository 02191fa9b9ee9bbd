package dev.freshet.learning.outliers;

import dev.freshet.schemas.state.Snapshot;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Arrays;
import java.util.function.DoubleConsumer;

/**
 * The 16 smallest and 16 largest values of a stream, and the outlier bounds that follow from them.
 * The bounds depend only on the set of values so far, so an early outlier is recognized later, and
 * a value stops being one when it recurs.
 *
 * <p>The <em>recurring range</em> starts as the interval from the 16th smallest to the 16th largest
 * value. It extends to the n-th most extreme value, for n of at least 2, if that is within
 * 10<sup>n-1</sup> widths of the interval. A value is an outlier if it is more than {@code
 * tolerance} widths outside the recurring range. Among values of 0 and 1, a value of 1,000 is
 * therefore accepted from its 4th occurrence, and any value from its 16th.
 */
public final class ExtremeValues {
  private static final double DEFAULT_TOLERANCE = 10;
  private static final int CAPACITY = 32;

  /** The factor by which each further occurrence extends the distance that is accepted. */
  private static final double DISTANCE_FACTOR = 10;

  /** Fewer values than this have no majority, and their recurring range is taken to be 0. */
  private static final int MIN_SAMPLE_SIZE = 3;

  private final double minWidth;
  private final double tolerance;

  /** In ascending order. */
  private final float[] values = new float[CAPACITY];

  private int size;
  private float low;
  private float high;
  private double lowerBound;
  private double upperBound;

  /** Creates an instance whose bounds do not depend on the unit of the values. */
  public ExtremeValues() {
    this(0, DEFAULT_TOLERANCE);
  }

  /**
   * Creates an empty instance.
   *
   * @param minWidth the lower limit of the width by which distances are measured
   * @param tolerance the distance from the recurring range, in widths, at which outliers begin
   */
  ExtremeValues(double minWidth, double tolerance) {
    this.minWidth = minWidth;
    this.tolerance = tolerance;
    updateBounds();
  }

  /**
   * Adds a value. Returns the value that is no longer among the extremes as a result, which is
   * usually {@code value} itself and never an outlier, or NaN for the first 32 values.
   */
  public float addValue(float value) {
    int middle = CAPACITY / 2;
    float displaced = Float.NaN;
    if (size == CAPACITY) {
      if (value >= values[middle - 1] && value <= values[middle]) {
        return value;
      }
      int index = value > values[middle] ? middle : middle - 1;
      displaced = values[index];
      System.arraycopy(values, index + 1, values, index, --size - index);
    }
    int index = size++;
    for (; index > 0 && values[index - 1] > value; index--) {
      values[index] = values[index - 1];
    }
    values[index] = value;
    updateBounds();
    return displaced;
  }

  private void updateBounds() {
    low = hasMinSampleSize() ? values[(size - 1) / 2] : 0;
    high = hasMinSampleSize() ? values[size / 2] : 0;
    float innerLow = low;
    float innerHigh = high;
    double distance = Math.max(minWidth, getWidth());
    // Searches inward from the second most extreme value on each side.
    for (int index = 1; index < size / 2; index++) {
      distance *= DISTANCE_FACTOR;
      if (values[index] < low && values[index] >= innerLow - distance) {
        low = values[index];
      }
      float mirrored = values[size - 1 - index];
      if (mirrored > high && mirrored <= innerHigh + distance) {
        high = mirrored;
      }
    }
    double margin = tolerance * Math.max(minWidth, getWidth());
    lowerBound = low - margin;
    upperBound = high + margin;
  }

  /** Returns the width of the recurring range. A single point has its magnitude, at least 1. */
  double getWidth() {
    return high > low ? (double) high - low : Math.max(1, Math.abs(high));
  }

  boolean hasMinSampleSize() {
    return size >= MIN_SAMPLE_SIZE;
  }

  public boolean isOutlier(double value) {
    return value < lowerBound || value > upperBound;
  }

  /** Returns whether {@code value} is between the smallest and the largest value so far. */
  boolean spansValue(float value) {
    return size > 0 && value >= values[0] && value <= values[size - 1];
  }

  /** Returns how many of the values so far are outliers. */
  int countOutliers() {
    int count = 0;
    for (int i = 0; i < size; i++) {
      count += isOutlier(values[i]) ? 1 : 0;
    }
    return count;
  }

  /** Passes each retained value that is not an outlier to {@code action}, in ascending order. */
  public void forEachInlier(DoubleConsumer action) {
    for (int i = 0; i < size; i++) {
      if (!isOutlier(values[i])) {
        action.accept(values[i]);
      }
    }
  }

  /** Returns the nearest value of the recurring range. */
  public double clampToRange(double value) {
    return Math.max(low, Math.min(high, value));
  }

  /** Returns the nearest value that is not an outlier. */
  double clampToBounds(double value) {
    return Math.clamp(value, lowerBound, upperBound);
  }

  /** Returns the lower end of the recurring range. */
  public float getLow() {
    return low;
  }

  /** Returns the upper end of the recurring range. */
  public float getHigh() {
    return high;
  }

  public void writeTo(DataOutput out) throws IOException {
    Snapshot.writeFloats(out, Arrays.copyOf(values, size));
  }

  public void readFrom(DataInput in) throws IOException {
    float[] stored = Snapshot.readFloats(in);
    size = stored.length;
    System.arraycopy(stored, 0, values, 0, size);
    updateBounds();
  }
}
