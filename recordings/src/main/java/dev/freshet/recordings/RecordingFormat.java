package dev.freshet.recordings;

import dev.freshet.schemas.InputException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** The file formats of recordings, with their file name extensions. */
public enum RecordingFormat {
  AVRO(".avro"),
  JSONL(".jsonl", ".ndjson", ".json"),
  CSV(".csv", ".tsv", ".txt"),
  PARQUET(".parquet");

  @SuppressWarnings("ImmutableEnumChecker")
  private final List<String> extensions;

  RecordingFormat(String... extensions) {
    this.extensions = List.of(extensions);
  }

  public static RecordingFormat fromFileName(Path file) {
    String name = file.toString().toLowerCase(Locale.ROOT);
    return Stream.of(values())
        .filter(format -> format.extensions.stream().anyMatch(name::endsWith))
        .findFirst()
        .orElseThrow(() ->
            new InputException(
                file + ": a recording's name must end in .csv, .jsonl, .avro or .parquet"));
  }
}
