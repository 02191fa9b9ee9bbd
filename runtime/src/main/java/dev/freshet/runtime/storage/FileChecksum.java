package dev.freshet.runtime.storage;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Optional;
import java.util.zip.CRC32C;

/** The CRC-32C of the first {@code size} bytes of a file. */
record FileChecksum(long size, long crc) {
  static FileChecksum computeForBytes(byte[] bytes) {
    CRC32C crc = new CRC32C();
    crc.update(bytes);
    return new FileChecksum(bytes.length, crc.getValue());
  }

  static FileChecksum computeForFile(Path file) throws IOException {
    return new RunningChecksum(file).advanceTo(Files.size(file));
  }

  /** Returns a message that names {@code file}, unless the whole file matches this checksum. */
  Optional<String> findDamage(Path file) throws IOException {
    try {
      return describeDifference(file, computeForFile(file));
    } catch (NoSuchFileException e) {
      return Optional.of(file + " is missing");
    }
  }

  /** Returns a message that names {@code file}, unless {@code actual} equals this checksum. */
  Optional<String> describeDifference(Path file, FileChecksum actual) {
    if (actual.size != size) {
      return Optional.of(file + " is corrupt: it has " + actual.size + " bytes, expected " + size);
    }
    return actual.crc == crc
        ? Optional.empty()
        : Optional.of(file + " is corrupt: it does not match its checksum");
  }
}
