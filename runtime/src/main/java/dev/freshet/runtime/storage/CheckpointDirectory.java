package dev.freshet.runtime.storage;

import dev.freshet.cluster.CheckpointFinder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.flink.util.FileUtils;

/**
 * The checkpoints of a run. A damaged checkpoint that is newer than every intact one is
 * <i>lost</i>. It is renamed to {@code chk-N.damaged}, which marks the run for recovery from its
 * journal until the next checkpoint completes.
 */
record CheckpointDirectory(Path path) {
  static final String SHARED_DIRECTORY = "shared";
  private static final String LOST_SUFFIX = ".damaged";

  /** Lists the {@code chk-N} directories, complete or not, by descending id. */
  List<StoredCheckpoint> listCheckpoints() throws IOException {
    return CheckpointFinder.listLatestFirst(path).stream().map(StoredCheckpoint::new).toList();
  }

  List<Path> listLostCheckpoints() throws IOException {
    return listFiles(path).stream().filter(file -> file.toString().endsWith(LOST_SUFFIX)).toList();
  }

  /**
   * Removes all but the latest intact checkpoints, and the shared files that those do not need.
   *
   * @param requiresChecksums false if the checkpoints may be of the first release
   * @param onWarning receives a message for each damaged file
   */
  void repairCheckpoints(boolean requiresChecksums, Consumer<String> onWarning) throws IOException {
    Set<Path> referencedFiles = new HashSet<>();
    int intactCount = 0;
    for (StoredCheckpoint checkpoint : listCheckpoints()) {
      if (intactCount == DurableCheckpointStorage.RETAINED_CHECKPOINTS
          || !checkpoint.wasCompleted()) {
        FileUtils.deleteDirectory(checkpoint.directory().toFile());
        continue;
      }
      List<String> damage =
          requiresChecksums || checkpoint.getChecksumFile().exists()
              ? checkpoint.findDamage()
              : checkpoint.upgradeCheckpoint();
      damage.forEach(message -> onWarning.accept(message + "; that checkpoint will not be used"));
      if (damage.isEmpty()) {
        intactCount++;
        checkpoint
            .getChecksumFile()
            .readEntries()
            .keySet()
            .forEach(name -> referencedFiles.add(checkpoint.resolveFile(name)));
      } else if (intactCount == 0) {
        markLost(checkpoint.directory());
      } else {
        FileUtils.deleteDirectory(checkpoint.directory().toFile());
      }
    }
    for (Path file : listFiles(path.resolve(SHARED_DIRECTORY))) {
      if (!referencedFiles.contains(file)) {
        Files.delete(file);
      }
    }
  }

  /** Marks {@code checkpoint}, which need not exist, as lost. */
  void markLost(Path checkpoint) throws IOException {
    Path marker = Path.of(checkpoint + LOST_SUFFIX);
    if (Files.exists(checkpoint) && !Files.exists(marker)) {
      Files.move(checkpoint, marker);
    } else {
      Files.createDirectories(marker);
      FileUtils.deleteDirectory(checkpoint.toFile());
    }
  }

  private static List<Path> listFiles(Path directory) throws IOException {
    if (!Files.isDirectory(directory)) {
      return List.of();
    }
    try (Stream<Path> files = Files.list(directory)) {
      return files.sorted().toList();
    }
  }
}
