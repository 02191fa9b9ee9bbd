package dev.freshet.runtime.storage;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.schemas.util.AtomicFileWriter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;

/**
 * A list of checksums by relative file name. Each line is {@code CRC SIZE NAME}. The last line has
 * no name, and is the checksum of the lines before it.
 */
record ChecksumFile(Path path) {
  /** The file does not match its own checksum. The message names it. */
  static final class CorruptException extends IOException {
    private static final long serialVersionUID = 1L;

    CorruptException(Path path) {
      super(path + " is corrupt: it does not match its checksum");
    }
  }

  /** Returns the name of {@code file} in a list whose names are relative to {@code directory}. */
  static String toName(Path directory, Path file) {
    return directory.relativize(file).toString().replace(file.getFileSystem().getSeparator(), "/");
  }

  boolean exists() {
    return Files.exists(path);
  }

  /** Returns a mutable map, which is empty if the file does not exist. */
  SortedMap<String, FileChecksum> readEntries() throws IOException {
    SortedMap<String, FileChecksum> entries = new TreeMap<>();
    if (!exists()) {
      return entries;
    }
    String text = new String(Files.readAllBytes(path), UTF_8);
    String body = text.substring(0, text.lastIndexOf('\n', text.length() - 2) + 1);
    if (!text.equals(appendChecksum(body))) {
      throw new CorruptException(path);
    }
    body.lines()
        .map(line -> line.split(" ", 3))
        .forEach(fields ->
            entries.put(
                fields[2],
                new FileChecksum(Long.parseLong(fields[1]), Long.parseLong(fields[0], 16))));
    return entries;
  }

  /**
   * Replaces the file atomically and durably.
   *
   * @param temporaryDirectory where a killed process leaves its temporary file
   */
  void writeEntries(Map<String, FileChecksum> entries, Path temporaryDirectory) throws IOException {
    StringBuilder body = new StringBuilder();
    entries.forEach((name, checksum) ->
        body.append(formatChecksum(checksum)).append(' ').append(name).append('\n'));
    AtomicFileWriter.writeBytes(
        path,
        temporaryDirectory,
        appendChecksum(body.toString()).getBytes(UTF_8),
        AtomicFileWriter.Option.SYNC);
  }

  private static String appendChecksum(String body) {
    return body + formatChecksum(FileChecksum.computeForBytes(body.getBytes(UTF_8))) + "\n";
  }

  private static String formatChecksum(FileChecksum checksum) {
    return String.format(Locale.ROOT, "%08x %d", checksum.crc(), checksum.size());
  }
}
