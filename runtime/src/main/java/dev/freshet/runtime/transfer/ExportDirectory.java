package dev.freshet.runtime.transfer;

import static java.util.Objects.requireNonNull;

import dev.freshet.recordings.lerobot.LeRobotDataset;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.util.FileSync;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;

/** Writes the directory of a LeRobot export, which appears only once it is complete. */
final class ExportDirectory {
  /** Fills an empty directory, and returns a result for the caller. */
  interface ContentWriter<T> {
    T write(Path directory) throws IOException;
  }

  private ExportDirectory() {}

  /**
   * Writes {@code directory}, and returns the result of {@code contentWriter}.
   *
   * @param overwrite whether an existing LeRobot dataset is replaced; no other directory ever is
   */
  static <T> T write(Path directory, boolean overwrite, ContentWriter<T> contentWriter) {
    Path target = directory.toAbsolutePath().normalize();
    Path parent = target.getParent();
    if (parent == null || !Files.isDirectory(parent)) {
      throw new InputException(directory + ": its parent directory does not exist");
    }
    try {
      validateTarget(target, overwrite);
      Path temporary = Files.createTempDirectory(parent, target.getFileName() + ".part");
      Thread cleaner = new Thread(() -> FileUtils.deleteQuietly(temporary.toFile()));
      Runtime.getRuntime().addShutdownHook(cleaner);
      try {
        // Unlike the temporary directory, this one has the permissions that the umask allows.
        Path content = Files.createDirectory(temporary.resolve("new"));
        T result = contentWriter.write(content);
        syncFiles(content);
        validateTarget(target, overwrite);
        if (Files.exists(target, LinkOption.NOFOLLOW_LINKS)) {
          Files.move(target, temporary.resolve("old"), StandardCopyOption.ATOMIC_MOVE);
        }
        Files.move(content, target, StandardCopyOption.ATOMIC_MOVE);
        FileSync.syncToDisk(parent);
        return result;
      } finally {
        FileUtils.deleteQuietly(temporary.toFile());
        Runtime.getRuntime().removeShutdownHook(cleaner);
      }
    } catch (IOException e) {
      throw InputException.forFile(directory, e);
    } catch (UncheckedIOException e) {
      throw InputException.forFile(directory, requireNonNull(e.getCause()));
    }
  }

  private static void validateTarget(Path directory, boolean overwrite) throws IOException {
    if (!Files.exists(directory, LinkOption.NOFOLLOW_LINKS)
        || (Files.isDirectory(directory) && FileUtils.isEmptyDirectory(directory.toFile()))) {
      return;
    }
    if (!LeRobotDataset.matches(directory)) {
      throw new InputException(
          directory + " exists and is not a LeRobot dataset; choose another --to");
    }
    ExportFile.validateAbsent(directory, overwrite);
  }

  private static void syncFiles(Path directory) throws IOException {
    try (Stream<Path> paths = Files.walk(directory)) {
      for (Path path : paths.toList()) {
        FileSync.syncToDisk(path);
      }
    }
  }
}
