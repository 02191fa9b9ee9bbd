package dev.freshet.cluster;

import static java.util.Objects.requireNonNullElse;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;

/**
 * Finds retained checkpoints on any of Flink's file systems. A checkpoint is complete if its {@code
 * _metadata} file, which Flink writes last, is not empty. The checkpoints of one job are ordered by
 * ID. IDs of different jobs are not comparable, so jobs are ordered by modification time.
 */
public final class CheckpointFinder {
  private static final Pattern DIRECTORY_NAME = Pattern.compile("chk-\\d{1,18}");

  private static final int MAX_LIST_ATTEMPTS = 10;

  private CheckpointFinder() {}

  /**
   * Lists the {@code chk-N} directories in {@code jobDirectory}, complete or not, by descending ID.
   */
  public static List<java.nio.file.Path> listLatestFirst(java.nio.file.Path jobDirectory)
      throws IOException {
    return listCheckpoints(new Path(FlinkPaths.toUri(jobDirectory))).stream()
        .map(checkpoint -> jobDirectory.resolve(checkpoint.getName()))
        .toList();
  }

  /**
   * Returns the complete checkpoint with the highest ID in {@code jobDirectory}, which need not
   * exist.
   */
  public static Optional<java.nio.file.Path> findLatest(java.nio.file.Path jobDirectory)
      throws IOException {
    return findLatestMetadata(new Path(FlinkPaths.toUri(jobDirectory)))
        .map(metadata -> jobDirectory.resolve(metadata.getPath().getParent().getName()));
  }

  /**
   * Returns the URI of the latest complete checkpoint among the job directories in {@code rootUri}.
   */
  static Optional<String> findLatestOfAnyJob(String rootUri) throws IOException {
    List<FileStatus> latestOfEachJob = new ArrayList<>();
    for (Path jobDirectory : listSubdirectories(new Path(rootUri))) {
      findLatestMetadata(jobDirectory).ifPresent(latestOfEachJob::add);
    }
    return latestOfEachJob.stream()
        .max(Comparator.comparingLong(FileStatus::getModificationTime))
        .map(metadata -> metadata.getPath().getParent().toString());
  }

  private static Optional<FileStatus> findLatestMetadata(Path jobDirectory) throws IOException {
    FileSystem fileSystem = jobDirectory.getFileSystem();
    for (Path checkpoint : listCheckpoints(jobDirectory)) {
      try {
        FileStatus metadata = fileSystem.getFileStatus(new Path(checkpoint, "_metadata"));
        if (metadata.getLen() > 0) {
          return Optional.of(metadata);
        }
      } catch (FileNotFoundException e) {
        // The checkpoint is in progress, was aborted, or has just been subsumed.
      }
    }
    return Optional.empty();
  }

  private static List<Path> listCheckpoints(Path jobDirectory) throws IOException {
    return listSubdirectories(jobDirectory).stream()
        .filter(path -> DIRECTORY_NAME.matcher(path.getName()).matches())
        .sorted(Comparator.comparingLong(CheckpointFinder::parseId).reversed())
        .toList();
  }

  private static long parseId(Path checkpoint) {
    return Long.parseLong(checkpoint.getName().substring("chk-".length()));
  }

  private static List<Path> listSubdirectories(Path directory) throws IOException {
    FileSystem fileSystem = directory.getFileSystem();
    for (int attempt = 1; fileSystem.exists(directory); attempt++) {
      try {
        return Stream.of(requireNonNullElse(fileSystem.listStatus(directory), new FileStatus[0]))
            .filter(FileStatus::isDir)
            .map(FileStatus::getPath)
            .toList();
      } catch (FileNotFoundException e) {
        // Listing fails if a running job deletes a subsumed checkpoint meanwhile, or if a symbolic
        // link is broken.
        if (attempt == MAX_LIST_ATTEMPTS) {
          throw e;
        }
      }
    }
    return List.of();
  }
}
