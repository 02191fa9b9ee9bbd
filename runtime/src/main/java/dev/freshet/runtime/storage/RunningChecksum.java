package dev.freshet.runtime.storage;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.zip.CRC32C;

/** Computes the checksum of a growing file, and reads each byte only once. Not thread-safe. */
final class RunningChecksum {
  private static final int MAX_BUFFER_BYTES = 1 << 18;

  private final Path file;
  private final CRC32C crc = new CRC32C();
  private long size;

  RunningChecksum(Path file) {
    this.file = file;
  }

  /**
   * Extends the checksum to the first {@code targetSize} bytes, or to the end of a shorter file.
   */
  FileChecksum advanceTo(long targetSize) throws IOException {
    ByteBuffer buffer = ByteBuffer.allocate(Math.clamp(targetSize - size, 0, MAX_BUFFER_BYTES));
    try (FileChannel channel = FileChannel.open(file)) {
      while (size < targetSize) {
        buffer.clear().limit((int) Math.min(buffer.capacity(), targetSize - size));
        if (channel.read(buffer, size) < 0) {
          break;
        }
        size += buffer.position();
        crc.update(buffer.flip());
      }
    }
    return getChecksum();
  }

  FileChecksum getChecksum() {
    return new FileChecksum(size, crc.getValue());
  }
}
