package dev.freshet.runtime.storage;

import dev.freshet.client.FailureException;
import dev.freshet.runtime.storage.LogFiles.FileType;
import dev.freshet.schemas.util.FileSync;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.SortedMap;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/**
 * Syncs and verifies the files of a run's embedded broker. Kafka cannot tell that a segment is
 * shorter than it was, and silently truncates one at its first invalid batch, so the log must be
 * verified before the broker starts. While the broker runs, the checksums cover the synced prefix
 * of each append-only file. After a clean shutdown they cover every file. While the broker runs,
 * only the synchronized methods may be called.
 */
final class EmbeddedLog {
  /** A file that is missing or corrupt, with a message that names it. */
  record Damage(String name, String message) {
    FileType getType() {
      return LogFiles.getType(name);
    }
  }

  private final RunDirectory files;
  private final Path directory;
  private final ChecksumFile checksumFile;
  private final Map<String, RunningChecksum> checksumsByName = new HashMap<>();
  private SortedMap<String, FileChecksum> storedChecksums = new TreeMap<>();

  /** The trimmed segments that Kafka has not deleted yet. */
  private final SortedSet<String> releasedSegments = new TreeSet<>();

  EmbeddedLog(RunDirectory files) {
    this.files = files;
    directory = files.getKafkaDirectory();
    checksumFile = files.getLogChecksumFile();
  }

  /**
   * Throws if a segment of {@code topic} has lost synced records. Changes nothing, and works while
   * the broker runs.
   */
  static void verifyDataSegments(RunDirectory files, String topic) throws IOException {
    EmbeddedLog log = new EmbeddedLog(files);
    for (Map.Entry<String, FileChecksum> entry : log.checksumFile.readEntries().entrySet()) {
      if (LogFiles.getType(entry.getKey()) == FileType.DATA_SEGMENT
          && entry.getKey().matches(Pattern.quote(topic) + "-\\d+/.*")) {
        Optional<String> damage = log.findPrefixDamage(entry.getKey(), entry.getValue());
        // An active run may have trimmed the segment meanwhile.
        if (damage.isPresent() && log.checksumFile.readEntries().containsKey(entry.getKey())) {
          throw createDataLossException(damage.get());
        }
      }
    }
  }

  /**
   * Verifies every file, and changes none.
   *
   * @param onWarning receives the problems that lose no synced record
   */
  List<Damage> findDamage(Consumer<String> onWarning) throws IOException {
    try {
      storedChecksums = checksumFile.readEntries();
    } catch (ChecksumFile.CorruptException e) {
      onWarning.accept(e.getMessage() + "; only Kafka's own checksums are verified");
    }
    TreeSet<String> names = new TreeSet<>(storedChecksums.keySet());
    names.addAll(LogFiles.listNames(directory));
    List<Damage> damage = new ArrayList<>();
    for (String name : names) {
      findFileDamage(name, onWarning).ifPresent(message -> damage.add(new Damage(name, message)));
    }
    return damage;
  }

  private Optional<String> findFileDamage(String name, Consumer<String> onWarning)
      throws IOException {
    Path file = directory.resolve(name);
    FileType type = LogFiles.getType(name);
    FileChecksum expected = storedChecksums.get(name);
    if (expected != null) {
      Optional<String> damage =
          type.isSegment() ? findPrefixDamage(name, expected) : expected.findDamage(file);
      if (damage.isPresent()) {
        return damage;
      }
    }
    if (!type.isSegment()) {
      return Optional.empty();
    }
    long validSize =
        LogFiles.findEndOfBatches(
            file, expected == null ? 0 : expected.size(), /* verifyBatches= */ true);
    if (validSize == Files.size(file)) {
      return Optional.empty();
    }
    String message = file + " is corrupt from byte " + validSize + " of " + Files.size(file);
    if (storedChecksums.isEmpty()) {
      return Optional.of(message);
    }
    onWarning.accept(message + "; those bytes were written just before a crash, and are discarded");
    return Optional.empty();
  }

  private Optional<String> findPrefixDamage(String name, FileChecksum expected) throws IOException {
    Path file = directory.resolve(name);
    try {
      return expected.describeDifference(file, getRunningChecksum(name).advanceTo(expected.size()));
    } catch (NoSuchFileException e) {
      return Optional.of(file + " is missing");
    }
  }

  private RunningChecksum getRunningChecksum(String name) {
    return checksumsByName.computeIfAbsent(name, _ -> new RunningChecksum(directory.resolve(name)));
  }

  /** Throws if the broker cannot start with {@code damage}, or would lose records unasked. */
  void checkRepairable(Damage damage, boolean acceptDataLoss) {
    if (damage.getType() == FileType.METADATA || damage.getType() == FileType.METADATA_SEGMENT) {
      throw new FailureException(
          damage.message()
              + "; restore it from a backup, or reproduce the run in a new directory with \"freshet replay --from "
              + files
              + "\"");
    }
    if (!damage.getType().isReplaceable() && !acceptDataLoss) {
      throw createDataLossException(damage.message());
    }
  }

  private static FailureException createDataLossException(String damage) {
    return new FailureException(
        damage
            + "; restore it from a backup, or discard the affected records by resuming with --accept-data-loss");
  }

  /** Deletes what can be replaced, and makes Kafka truncate the other damaged segments. */
  void repairFiles(List<Damage> damage, Consumer<String> onWarning) throws IOException {
    for (Damage entry : damage) {
      onWarning.accept(
          entry.message()
              + (entry.getType().isReplaceable()
                  ? "; it will be rebuilt"
                  : "; the affected records are discarded"));
      if (entry.getType().isReplaceable()) {
        Files.deleteIfExists(directory.resolve(entry.name()));
      } else {
        // Kafka also deletes the partition's later segments.
        String partition = entry.name().substring(0, entry.name().indexOf('/') + 1);
        checksumsByName.keySet().removeIf(name -> name.startsWith(partition));
        storedChecksums.keySet().removeIf(name -> name.startsWith(partition));
      }
    }
    if (!damage.isEmpty() || !storedChecksums.containsKey(LogFiles.CLEAN_SHUTDOWN_MARKER)) {
      // Without these files, Kafka validates every segment and rebuilds them.
      for (String name : LogFiles.listNames(directory)) {
        if (LogFiles.getType(name) == FileType.DERIVED) {
          Files.delete(directory.resolve(name));
        }
      }
    }
    checksumsByName.keySet().removeIf(name -> !LogFiles.getType(name).isAppendOnly());
    storedChecksums.keySet().removeIf(name -> !LogFiles.getType(name).isAppendOnly());
    checksumFile.writeEntries(storedChecksums, files.getTemporaryDirectory());
  }

  /** Prepares for a new log, because the directory has none. */
  void forgetChecksums() throws IOException {
    checksumsByName.clear();
    storedChecksums.clear();
    Files.deleteIfExists(checksumFile.path());
  }

  /** Removes the checksums of segments that are about to be deleted, which is then not damage. */
  synchronized void releaseSegments(List<String> names) throws IOException {
    releasedSegments.addAll(names);
    names.forEach(checksumsByName::remove);
    syncAppendedRecords();
  }

  synchronized boolean isReleased(String name) {
    return releasedSegments.contains(name);
  }

  /**
   * Deletes the released segments and their indexes, oldest first. The broker must have stopped.
   */
  private void deleteReleasedSegments() throws IOException {
    for (String name : releasedSegments) {
      Path segment = directory.resolve(name);
      try (DirectoryStream<Path> segmentFiles =
          Files.newDirectoryStream(
              Objects.requireNonNull(segment.getParent()),
              segment.getFileName().toString().replace(".log", ".*"))) {
        for (Path file : segmentFiles) {
          Files.delete(file);
        }
      }
    }
  }

  /** Syncs what the broker has appended since the last call, and then records its checksums. */
  synchronized void syncAppendedRecords() throws IOException {
    releasedSegments.removeIf(name ->
        !Files.exists(directory.resolve(name))
            && !Files.exists(directory.resolve(name + ".deleted")));
    recordChecksums(/* isCleanlyStopped= */ false);
  }

  /** Syncs the log of a broker that has stopped, and records its checksums. */
  synchronized void syncStoppedLog() throws IOException {
    deleteReleasedSegments();
    recordChecksums(Files.exists(directory.resolve(LogFiles.CLEAN_SHUTDOWN_MARKER)));
  }

  private void recordChecksums(boolean isCleanlyStopped) throws IOException {
    SortedMap<String, FileChecksum> checksums = new TreeMap<>();
    for (String name : LogFiles.listNames(directory)) {
      if (isReleased(name)) {
        continue;
      }
      FileType type = LogFiles.getType(name);
      try {
        if (type.isAppendOnly() || isCleanlyStopped) {
          checksums.put(name, syncFile(name));
        } else if (type == FileType.COMPACTED_SEGMENT) {
          FileSync.syncToDisk(directory.resolve(name));
        }
      } catch (NoSuchFileException e) {
        // Kafka has deleted the file since it was listed.
      }
    }
    if (!checksums.equals(storedChecksums)) {
      checksumFile.writeEntries(checksums, files.getTemporaryDirectory());
      storedChecksums = checksums;
    }
  }

  private FileChecksum syncFile(String name) throws IOException {
    Path file = directory.resolve(name);
    FileChecksum stored = storedChecksums.get(name);
    long size = Files.size(file);
    if (stored != null && stored.size() == size) {
      return stored;
    }
    RunningChecksum checksum = getRunningChecksum(name);
    if (LogFiles.getType(name).isSegment()) {
      // Kafka would truncate a batch that it is still writing, if it crashed now.
      size =
          LogFiles.findEndOfBatches(
              file, checksum.getChecksum().size(), /* verifyBatches= */ false);
    }
    FileSync.syncToDisk(file);
    if (stored == null) {
      FileSync.syncToDisk(Objects.requireNonNull(file.getParent()));
      FileSync.syncToDisk(directory);
    }
    return checksum.advanceTo(size);
  }
}
