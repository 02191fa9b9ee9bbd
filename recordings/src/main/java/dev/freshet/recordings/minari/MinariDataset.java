package dev.freshet.recordings.minari;

import dev.freshet.recordings.dataset.Dataset;
import dev.freshet.recordings.dataset.DatasetRow;
import dev.freshet.recordings.dataset.DatasetSchema;
import dev.freshet.recordings.dataset.ObservationPart;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.DatasetSettings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;

/** The directory of a Minari dataset, or the {@code data} directory in it. */
public final class MinariDataset implements Dataset {
  private static final String METADATA_FILE = "metadata.json";
  private static final String DATA_FILE = "main_data.hdf5";

  private final Path directory;
  private final MinariMetadata metadata;
  private final DatasetSchema schema;

  /** Reads and validates the dataset's metadata. */
  public MinariDataset(Path path, DatasetSettings settings) {
    directory = isDataDirectory(path) ? path : path.resolve("data");
    if (!settings.fields().isEmpty()) {
      throw new InputException(
          path + " is a Minari dataset, to which dataset.fields does not apply");
    }
    Path file = directory.resolve(METADATA_FILE);
    try {
      metadata = MinariMetadata.read(file);
      schema =
          new DatasetSchema(
              listParts(metadata, settings.observations()),
              metadata.actionSpace(),
              EnumSet.allOf(DatasetSchema.Field.class));
    } catch (IOException e) {
      throw InputException.forFile(file, e);
    } catch (InputException e) {
      throw new InputException(file + ": " + e.getMessage(), e);
    }
  }

  /** Returns whether {@code path} has a file of such a dataset, which may be incomplete. */
  public static boolean matches(Path path) {
    return isDataDirectory(path) || isDataDirectory(path.resolve("data"));
  }

  private static boolean isDataDirectory(Path path) {
    return Files.exists(path.resolve(DATA_FILE))
        || (path.endsWith("data") && Files.exists(path.resolve(METADATA_FILE)));
  }

  /** Omits the leaves that are not arrays of numbers, if {@code selectedKeys} excludes them. */
  private static List<ObservationPart> listParts(
      MinariMetadata metadata, List<String> selectedKeys) {
    List<ObservationPart> parts = new ArrayList<>();
    for (MinariLeaf leaf : metadata.observations()) {
      if (leaf.isNumeric()) {
        parts.add(leaf.toObservationPart());
      } else if (selectedKeys.isEmpty()
          || selectedKeys.stream().anyMatch(key -> ObservationPart.isUnderKey(leaf.key(), key))) {
        throw leaf.createTypeError("; leave it out with dataset.observations");
      }
    }
    return parts;
  }

  @Override
  public DatasetSchema getSchema() {
    return schema;
  }

  @Override
  public RowReader openRows(DatasetRow row) {
    return new MinariRowReader(directory.resolve(DATA_FILE), metadata, row);
  }
}
