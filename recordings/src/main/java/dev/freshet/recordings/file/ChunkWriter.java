package dev.freshet.recordings.file;

import dev.freshet.recordings.RecordingFormat;
import dev.freshet.recordings.parquet.ParquetChunkWriter;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import java.io.Flushable;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Set;
import java.util.function.Supplier;

/**
 * Writes validated chunks that have episode ids to a stream, without closing it. {@link #flush}
 * completes a Parquet file, so call it once, after the last chunk.
 */
public interface ChunkWriter extends Flushable {
  /** Creates a writer for {@code format}. {@code columns} is evaluated only for CSV and Parquet. */
  static ChunkWriter create(
      OutputStream out, RecordingFormat format, Spaces spaces, Supplier<Set<StepField>> columns)
      throws IOException {
    return switch (format) {
      case AVRO -> new AvroChunkFile(out);
      case JSONL -> new TextChunkWriter.JsonLines(out, spaces);
      case CSV -> new TextChunkWriter.Csv(out, spaces, columns.get());
      case PARQUET -> new ParquetChunkWriter(out, spaces, columns.get());
    };
  }

  void write(Chunk chunk) throws IOException;
}
