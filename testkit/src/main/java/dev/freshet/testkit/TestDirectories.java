package dev.freshet.testkit;

import static java.util.Objects.requireNonNullElse;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.util.FileUtils;

/**
 * Temporary directories under {@code target/scratch/<pid>}. Unlike JUnit's {@code @TempDir}, they
 * outlive the test, because shared servers keep files open in them and because their logs explain a
 * failure. The next test JVM deletes those of processes that have exited.
 */
public final class TestDirectories {
  private static final Path ROOT = Path.of("target", "scratch").toAbsolutePath();

  static {
    for (File directory : requireNonNullElse(ROOT.toFile().listFiles(), new File[0])) {
      String name = directory.getName();
      if (!name.matches("\\d+") || ProcessHandle.of(Long.parseLong(name)).isEmpty()) {
        FileUtils.deleteDirectoryQuietly(directory);
      }
    }
  }

  private TestDirectories() {}

  /** Creates an empty directory and returns its absolute path. */
  public static Path createTempDirectory() {
    try {
      Path parent = ROOT.resolve(String.valueOf(ProcessHandle.current().pid()));
      return Files.createTempDirectory(Files.createDirectories(parent), "test");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
