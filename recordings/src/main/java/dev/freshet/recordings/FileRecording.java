package dev.freshet.recordings;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.recordings.dataset.DatasetChunkReader;
import dev.freshet.recordings.dataset.Datasets;
import dev.freshet.recordings.file.AvroChunkFile;
import dev.freshet.recordings.file.TextChunkReader;
import dev.freshet.recordings.vw.VwLog;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.CsvColumns;
import dev.freshet.schemas.config.DatasetSettings;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Iterator;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A recording file or a dataset, read as validated chunks for one policy. A text file has one step
 * per row, and an Avro file one chunk per record.
 *
 * @param name the path of the file or directory
 * @param rows the range of steps to read, indexed from 0
 * @param columns the column names of a CSV file of decisions, or null
 * @param encoding the name of a text file's character encoding; a {@link Charset} is not
 *     serializable
 * @param dataset how a dataset is read
 */
public record FileRecording(
    String name,
    String policy,
    Spaces spaces,
    OffsetRange rows,
    @Nullable CsvColumns columns,
    String encoding,
    DatasetSettings dataset)
    implements Recording {
  /**
   * The actor name of chunks written to or read from a file, whose session ids are unique only
   * within that file. Persisted in Avro recordings: do not change.
   */
  public static final String RECORDING_ACTOR = "recording";

  /**
   * Starts the id of an import, which replaces {@link #RECORDING_ACTOR} in its chunks. Persisted in
   * the imports topic and in session ids.
   */
  public static final String IMPORT_ID_PREFIX = "import-";

  public FileRecording(String name, String policy, Spaces spaces, OffsetRange rows) {
    this(name, policy, spaces, rows, null, UTF_8.name(), DatasetSettings.DEFAULT);
  }

  public static FileRecording fromConfig(
      String name, Config config, OffsetRange rows, Charset encoding) {
    return new FileRecording(
        name,
        config.getSourcePolicy(),
        config.spaces(),
        rows,
        config.columns().orElse(null),
        encoding.name(),
        config.dataset());
  }

  @Override
  public Stream<StoredRecord> open() {
    AtomicLong offset = new AtomicLong();
    return readChunks()
        .map(chunk -> new StoredRecord(0, offset.getAndIncrement(), 0, "", chunk.encode()));
  }

  /** Opens a stream of the validated chunks, which the caller must close. */
  public Stream<Chunk> readChunks() {
    Path file = Path.of(name);
    try {
      BasicFileAttributes attributes = Files.readAttributes(file, BasicFileAttributes.class);
      // A run keeps its log's format in its config, which must still read the run's exports.
      if (attributes.isRegularFile()
          && !dataset.format().isEmpty()
          && !name.matches("(?is).*\\.(avro|csv|parquet)")) {
        return sliceToRowRange(VwLog.readChunks(this));
      }
      if (attributes.isDirectory() || (attributes.isRegularFile() && Datasets.isDataset(file))) {
        return DatasetChunkReader.readChunks(this, Datasets.open(file, dataset));
      }
      if (!attributes.isRegularFile()) {
        throw new InputException(file + " is not a regular file");
      }

      RecordingFormat format = RecordingFormat.fromFileName(file);
      return format == RecordingFormat.AVRO
          ? sliceToRowRange(AvroChunkFile.readChunks(file, spaces))
          : TextChunkReader.readChunks(this, format);
    } catch (IOException e) {
      throw InputException.forFile(file, e);
    }
  }

  private Stream<Chunk> sliceToRowRange(Stream<Chunk> allChunks) {
    Iterator<Chunk> chunks = allChunks.iterator();
    AtomicLong stepsRead = new AtomicLong();
    return LazyStreams.generate(
            () -> {
              while (stepsRead.get() < rows.to() && chunks.hasNext()) {
                Chunk chunk = chunks.next();
                long firstStep = stepsRead.getAndAdd(chunk.steps());
                if (stepsRead.get() > rows.from()) {
                  return chunk
                      .forPolicy(policy)
                      .slice(
                          (int) Math.max(0, rows.from() - firstStep),
                          (int) Math.min(chunk.steps(), rows.to() - firstStep));
                }
              }
              return null;
            })
        .onClose(allChunks::close);
  }
}
