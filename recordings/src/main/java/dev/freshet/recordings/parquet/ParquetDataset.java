package dev.freshet.recordings.parquet;

import dev.freshet.recordings.dataset.Dataset;
import dev.freshet.recordings.dataset.DatasetRow;
import dev.freshet.recordings.dataset.DatasetSchema;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.DatasetSettings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A Parquet file with one step per row, or a directory of such part files. */
public final class ParquetDataset implements Dataset {
  private static final Pattern DIGITS = Pattern.compile("\\d+");
  private static final int SORT_KEY_DIGITS = 20;

  private final List<Path> files;
  private final ParquetLayout layout;
  private final DatasetSchema schema;

  private ParquetDataset(List<Path> files, ParquetLayout layout) {
    this.files = files;
    this.layout = layout;
    schema = layout.createSchema();
  }

  /** Returns whether {@code path} is named as a Parquet file, or is a directory that has one. */
  public static boolean matches(Path path) {
    try {
      return hasExtension(path) || (Files.isDirectory(path) && !listPartFiles(path).isEmpty());
    } catch (IOException e) {
      return false;
    }
  }

  /** Reads the first row, which determines the columns and shapes of all files. */
  public static ParquetDataset open(Path path, DatasetSettings settings) throws IOException {
    List<Path> files = Files.isDirectory(path) ? listPartFiles(path) : List.of(path);
    for (Path file : files) {
      try (ParquetFile parquet = new ParquetFile(file)) {
        if (parquet.getRowCount() > 0) {
          return new ParquetDataset(files, new ParquetLayout(parquet, settings));
        }
      } catch (InputException e) {
        throw new InputException(file + ": " + e.getMessage(), e);
      }
    }
    throw new InputException(path + " has no steps");
  }

  /**
   * Lists the Parquet files in {@code directory}, with {@code part-2} before {@code part-10}. As in
   * Arrow and Spark, names that start with a dot or an underscore are ignored.
   */
  public static List<Path> listPartFiles(Path directory) throws IOException {
    try (Stream<Path> entries = Files.list(directory)) {
      return entries
          .filter(file -> hasExtension(file) && !file.getFileName().toString().matches("[._].*"))
          .sorted(Comparator.comparing(ParquetDataset::padNumbers).thenComparing(Path::toString))
          .toList();
    }
  }

  private static String padNumbers(Path file) {
    return DIGITS
        .matcher(file.getFileName().toString())
        .replaceAll(number ->
            "0".repeat(Math.max(0, SORT_KEY_DIGITS - number.group().length())) + number.group());
  }

  private static boolean hasExtension(Path file) {
    return file.toString().toLowerCase(Locale.ROOT).endsWith(".parquet");
  }

  @Override
  public DatasetSchema getSchema() {
    return schema;
  }

  @Override
  public RowReader openRows(DatasetRow row) {
    return new ParquetRowReader(files, layout, row);
  }
}
