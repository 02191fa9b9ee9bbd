package dev.freshet.recordings.dataset;

import dev.freshet.recordings.dataset.DatasetSchema.Field;
import dev.freshet.recordings.lerobot.LeRobotDataset;
import dev.freshet.recordings.minari.MinariDataset;
import dev.freshet.recordings.numpy.NpzDataset;
import dev.freshet.recordings.parquet.ParquetDataset;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.DatasetSettings;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;

/** The dataset formats. */
public final class Datasets {
  private interface Opener {
    Dataset open(Path path, DatasetSettings settings) throws IOException;
  }

  /**
   * A format. The first in {@link #FORMATS} whose {@code matcher} accepts a path opens it.
   *
   * @param description the format as a user recognizes it, such as "a .npz file"
   */
  private record Format(String description, Predicate<Path> matcher, Opener opener) {}

  private static final List<Format> FORMATS =
      List.of(
          new Format("a .npz file", NpzDataset::matches, NpzDataset::new),
          new Format("a Minari directory", MinariDataset::matches, MinariDataset::new),
          new Format("a LeRobot directory", LeRobotDataset::matches, LeRobotDataset::new),
          new Format(
              "a .parquet file or a directory of them",
              ParquetDataset::matches,
              ParquetDataset::open));

  private Datasets() {}

  /** Returns whether {@code path} has the name or the layout of a dataset. */
  public static boolean isDataset(Path path) {
    return findFormat(path).isPresent();
  }

  /**
   * Reads the metadata of the dataset at {@code path}; throws {@link InputException} if invalid.
   */
  public static Dataset open(Path path, DatasetSettings settings) {
    Format format =
        findFormat(path)
            .orElseThrow(() ->
                new InputException(path + " is not a dataset; expected " + describeFormats()));
    try {
      return format.opener().open(path, settings);
    } catch (IOException e) {
      throw InputException.forFile(path, e);
    }
  }

  /**
   * Throws {@link InputException} if {@code path} is a dataset without a field that the algorithm
   * of {@code settings} needs.
   */
  public static void validateFields(Path path, DatasetSettings settings) {
    if (isDataset(path)) {
      validateFields(path, open(path, settings).getSchema(), settings.algorithm());
    }
  }

  static void validateFields(Path path, DatasetSchema schema, String algorithm) {
    boolean lacksRewards = !schema.hasField(Field.REWARD);
    boolean lacksEndFlags = !schema.hasField(Field.END_FLAGS) && !algorithm.equals("bandit");
    if ((lacksRewards || lacksEndFlags) && !algorithm.equals("bc")) {
      throw new InputException(
          "%s: the dataset has no %s, which %s needs; add them, or use a config with algorithm.name: bc"
              .formatted(
                  path,
                  lacksRewards ? "rewards" : "terminated or truncated flags",
                  algorithm.isEmpty() ? "every algorithm but bc" : algorithm));
    }
  }

  /** Lists the formats for an error message. */
  public static String describeFormats() {
    return String.join(", or ", FORMATS.stream().map(Format::description).toList());
  }

  private static Optional<Format> findFormat(Path path) {
    return FORMATS.stream().filter(format -> format.matcher().test(path)).findFirst();
  }
}
