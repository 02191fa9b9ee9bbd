package dev.freshet.cli;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Reads the files that a command wrote. */
final class TestFiles {
  private TestFiles() {}

  /** Returns the modification time of {@code directory} and of everything under it. */
  static Map<Path, FileTime> listModificationTimes(Path directory) throws IOException {
    try (Stream<Path> files = Files.walk(directory)) {
      return files.collect(
          Collectors.toMap(
              file -> file, file -> FileTime.fromMillis(file.toFile().lastModified())));
    }
  }

  /** Decodes each byte as one character, so that binary files can be searched too. */
  static String readAsLatin1(Path file) {
    try {
      return Files.readString(file, StandardCharsets.ISO_8859_1);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
