package dev.freshet.recordings.lerobot;

import dev.freshet.schemas.chunk.Chunk;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.commons.io.IOUtils;

/**
 * Groups interleaved chunks by episode id, in a temporary file. Each record links to its episode's
 * next one, so memory grows only with the number of episodes.
 */
final class EpisodeSpool implements Closeable {
  /** The offset of the next record, or 0 for none; then the chunk's length. */
  private static final int HEADER_BYTES = Long.BYTES + Integer.BYTES;

  private record RecordOffsets(long first, long last) {}

  interface ChunkHandler {
    void handleChunk(Chunk chunk) throws IOException;
  }

  private final FileChannel channel;
  private final Map<String, RecordOffsets> offsetsByEpisode = new LinkedHashMap<>();
  private long size;

  /** Creates {@code file}, which {@link #close} deletes. */
  EpisodeSpool(Path file) throws IOException {
    channel =
        FileChannel.open(
            file,
            StandardOpenOption.CREATE_NEW,
            StandardOpenOption.READ,
            StandardOpenOption.WRITE,
            StandardOpenOption.DELETE_ON_CLOSE);
  }

  void addChunk(Chunk chunk) throws IOException {
    String episode = chunk.label().orElseThrow();
    RecordOffsets earlier = offsetsByEpisode.get(episode);
    if (earlier != null) {
      writeAt(earlier.last(), ByteBuffer.allocate(Long.BYTES).putLong(size));
    }
    offsetsByEpisode.put(
        episode, new RecordOffsets(earlier == null ? size : earlier.first(), size));
    byte[] bytes = chunk.encode();
    writeAt(
        size,
        ByteBuffer.allocate(HEADER_BYTES + bytes.length)
            .putLong(0)
            .putInt(bytes.length)
            .put(bytes));
    size += HEADER_BYTES + bytes.length;
  }

  private void writeAt(long offset, ByteBuffer filled) throws IOException {
    filled.flip();
    while (filled.hasRemaining()) {
      channel.write(filled, offset + filled.position());
    }
  }

  /** Passes each episode's chunks in turn, with episodes in the order of their first chunks. */
  void forEachChunk(ChunkHandler handler) throws IOException {
    for (RecordOffsets offsets : offsetsByEpisode.values()) {
      long offset = offsets.first();
      do {
        channel.position(offset);
        ByteBuffer header = readBytes(HEADER_BYTES);
        offset = header.getLong();
        handler.handleChunk(Chunk.decode(readBytes(header.getInt())));
      } while (offset != 0);
    }
  }

  private ByteBuffer readBytes(int count) throws IOException {
    ByteBuffer buffer = ByteBuffer.allocate(count);
    IOUtils.readFully(channel, buffer);
    return buffer.flip();
  }

  @Override
  public void close() throws IOException {
    channel.close();
  }
}
