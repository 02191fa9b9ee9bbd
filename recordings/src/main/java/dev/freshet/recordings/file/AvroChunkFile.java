package dev.freshet.recordings.file;

import dev.freshet.recordings.LazyStreams;
import dev.freshet.recordings.transfer.EpisodeIdAssigner;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkValidator;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.ChunkRecord;
import java.io.EOFException;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.apache.avro.file.DataFileReader;
import org.apache.avro.file.DataFileWriter;

/** Reads and writes Avro container files of chunks. */
public final class AvroChunkFile implements ChunkWriter {
  /** Fixed instead of Avro's random marker, so that identical exports have identical bytes. */
  private static final byte[] SYNC_MARKER =
      HexFormat.of().parseHex("9f3c71e2a85d04b6c1f7e83a6d20b59e");

  private final DataFileWriter<ChunkRecord> writer =
      new DataFileWriter<>(AvroCodec.CHUNK.getWriter());

  AvroChunkFile(OutputStream out) throws IOException {
    writer.create(ChunkRecord.getClassSchema(), out, SYNC_MARKER);
  }

  @Override
  public void write(Chunk chunk) throws IOException {
    writer.append(chunk.toAvro());
  }

  @Override
  public void flush() throws IOException {
    writer.flush();
  }

  /**
   * Reads and validates the chunks of {@code file}, and assigns an episode id to any that has none.
   */
  public static Stream<Chunk> readChunks(Path file, Spaces spaces) throws IOException {
    DataFileReader<ChunkRecord> reader = openReader(file);
    long size = Files.size(file);
    ChunkValidator validator = new ChunkValidator(spaces);
    EpisodeIdAssigner episodeIds = new EpisodeIdAssigner();
    AtomicLong recordIndex = new AtomicLong();
    return LazyStreams.generate(
            file,
            () -> {
              String location = file + ": record " + recordIndex.getAndIncrement() + ": ";
              try {
                if (!reader.hasNext()) {
                  // Avro treats some truncated files as a normal end of file.
                  if (reader.previousSync() != size) {
                    throw new EOFException();
                  }
                  return null;
                }
                Chunk chunk = Chunk.fromAvro(reader.next());
                validator.validateChunk(chunk);
                return chunk.label().isPresent() ? chunk : episodeIds.assignId(chunk, "");
              } catch (InputException e) {
                throw new InputException(location + e.getMessage(), e);
              } catch (IOException | RuntimeException | OutOfMemoryError e) {
                // OutOfMemoryError: Avro allocates the size that a block header declares, without a
                // limit.
                throw new InputException(location + "the file is truncated or corrupt", e);
              }
            })
        .onClose(LazyStreams.toCloseHandler(reader));
  }

  private static DataFileReader<ChunkRecord> openReader(Path file) throws IOException {
    DataFileReader<ChunkRecord> reader;
    try {
      reader = new DataFileReader<>(file.toFile(), AvroCodec.CHUNK.newReader());
    } catch (IOException | RuntimeException | OutOfMemoryError e) {
      throw new InputException(
          file
              + " cannot be read as an Avro container file: "
              + InputException.quote(String.valueOf(e.getMessage())),
          e);
    }
    String type = reader.getSchema().getFullName();
    if (!type.equals(ChunkRecord.getClassSchema().getFullName())) {
      reader.close();
      throw new InputException(
          file
              + " contains records of type "
              + InputException.quote(type)
              + "; expected Freshet's ChunkRecord");
    }
    return reader;
  }
}
