package dev.freshet.recordings.dataset;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.config.DatasetSettings;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Derives a policy's spaces from a dataset. Each method throws {@link InputException}. */
public final class DatasetSpaces {
  private DatasetSpaces() {}

  /** Returns the space of the observation parts that {@code settings} selects, after resizing. */
  public static Space readObservationSpace(Path path, DatasetSettings settings) {
    DatasetSchema schema = Datasets.open(path, settings).getSchema();
    try {
      return ObservationSelection.deriveSpace(schema, settings);
    } catch (InputException e) {
      throw new InputException(path + ": " + e.getMessage(), e);
    }
  }

  /** Returns the declared action space, or else reads all actions and infers a space from them. */
  public static Space readActionSpace(Path path, DatasetSettings settings) {
    Dataset dataset = Datasets.open(path, settings);
    try {
      return inferActionSpace(path, dataset);
    } catch (IOException e) {
      throw InputException.forFile(path, e);
    }
  }

  /** Returns whether {@code action}, a {@link DatasetSchema#action}, has a declared range. */
  static boolean isDeclared(Space action) {
    return !(action instanceof Space.Array || action instanceof Space.Integers);
  }

  static Space inferActionSpace(Path path, Dataset dataset) throws IOException {
    Space action = dataset.getSchema().action();
    if (isDeclared(action)) {
      return action;
    }
    float[] min = new float[action.width()];
    float[] max = new float[min.length];
    Arrays.fill(min, Float.POSITIVE_INFINITY);
    Arrays.fill(max, Float.NEGATIVE_INFINITY);
    DatasetRow row = dataset.createRow(List.of());
    try (Dataset.RowReader rows = dataset.openRows(row)) {
      while (rows.readNextRow()) {
        for (int i = 0; i < min.length; i++) {
          // Reading the steps later reports a value that is not finite, with its episode.
          float value = Float.isFinite(row.action[i]) ? row.action[i] : 0;
          min[i] = Math.min(min[i], value);
          max[i] = Math.max(max[i], value);
        }
      }
    }
    if (min[0] > max[0]) {
      throw new InputException(path + " has no steps");
    }
    try {
      return action instanceof Space.Array ? createBox(min, max) : createDiscreteSpace(max);
    } catch (InputException e) {
      throw new InputException(
          path + ": its actions are not a space: " + e.getMessage() + "; set action in the config",
          e);
    }
  }

  private static Space createDiscreteSpace(float[] max) {
    List<Integer> counts = new ArrayList<>();
    for (float value : max) {
      counts.add((int) Math.max(1, value + 1));
    }
    return counts.size() == 1
        ? new Space.Discrete(counts.getFirst())
        : new Space.MultiDiscrete(counts);
  }

  /**
   * Rounds each range outward to two significant digits of its length, so that actions from -0.998
   * to 0.999 get the bounds -1 and 1.
   */
  private static Space createBox(float[] min, float[] max) {
    List<Float> low = new ArrayList<>();
    List<Float> high = new ArrayList<>();
    for (int i = 0; i < min.length; i++) {
      BigDecimal from = new BigDecimal(Float.toString(min[i]));
      BigDecimal to = new BigDecimal(Float.toString(max[i]));
      BigDecimal length = to.subtract(from);
      int scale = length.signum() == 0 ? from.scale() : length.scale() - length.precision() + 2;
      low.add(from.setScale(scale, RoundingMode.FLOOR).floatValue());
      high.add(to.setScale(scale, RoundingMode.CEILING).floatValue());
    }
    return new Space.Box(low, high);
  }
}
