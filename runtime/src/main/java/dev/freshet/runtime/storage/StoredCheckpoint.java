package dev.freshet.runtime.storage;

import dev.freshet.schemas.util.AtomicFileWriter;
import dev.freshet.schemas.util.FileSync;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Stream;

/** One {@code chk-N} directory, with the checksums of every file that it needs. */
record StoredCheckpoint(Path directory) {
  private static final String METADATA_FILE_NAME = "_metadata";

  long getId() {
    return Long.parseLong(directory.getFileName().toString().substring("chk-".length()));
  }

  Path getMetadataFile() {
    return directory.resolve(METADATA_FILE_NAME);
  }

  /** Returns the file that holds Flink's metadata until the checkpoint is complete. */
  Path getPendingMetadataFile() {
    return directory.resolve(METADATA_FILE_NAME + ".part");
  }

  ChecksumFile getChecksumFile() {
    return new ChecksumFile(directory.resolve("_checksums"));
  }

  /** Returns false for a checkpoint that a crash interrupted before it was written. */
  boolean wasCompleted() {
    return Files.exists(getMetadataFile())
        || (getChecksumFile().exists() && !Files.exists(getPendingMetadataFile()));
  }

  /**
   * Syncs the checkpoint's files, and then writes its checksums and, last, its metadata.
   *
   * @param knownChecksums the checksums of an earlier checkpoint, whose shared files are not read
   *     again
   */
  void completeCheckpoint(CheckpointMetadataFile metadata, Map<String, FileChecksum> knownChecksums)
      throws IOException {
    List<String> names = new ArrayList<>(metadata.getKeyedStateSizes().keySet());
    try (Stream<Path> files = Files.list(directory)) {
      // Flink names the data files by UUID. Metadata, checksums and temporary files start with "_".
      files
          .map(file -> ChecksumFile.toName(directory, file))
          .filter(name -> !name.startsWith("_"))
          .forEach(names::add);
    }
    SortedMap<String, FileChecksum> checksums = new TreeMap<>();
    for (String name : names) {
      if (knownChecksums.containsKey(name)) {
        checksums.put(name, knownChecksums.get(name));
      } else if (!checksums.containsKey(name)) {
        FileSync.syncToDisk(resolveFile(name));
        checksums.put(name, FileChecksum.computeForFile(resolveFile(name)));
      }
    }
    byte[] metadataBytes = metadata.encode();
    checksums.put(METADATA_FILE_NAME, FileChecksum.computeForBytes(metadataBytes));
    getChecksumFile().writeEntries(checksums, directory);
    AtomicFileWriter.writeBytes(getMetadataFile(), metadataBytes, AtomicFileWriter.Option.SYNC);
  }

  /** Returns a message for each file that is missing or does not match its checksum. */
  List<String> findDamage() throws IOException {
    List<String> damage = new ArrayList<>();
    if (!getChecksumFile().exists()) {
      damage.add(getChecksumFile().path() + " is missing");
    }
    try {
      for (Map.Entry<String, FileChecksum> entry : getChecksumFile().readEntries().entrySet()) {
        entry.getValue().findDamage(resolveFile(entry.getKey())).ifPresent(damage::add);
      }
    } catch (ChecksumFile.CorruptException e) {
      damage.add(e.getMessage());
    }
    return damage;
  }

  /**
   * Adds checksums and relative paths to a checkpoint of the first release, which has neither.
   *
   * @return the damage that is evident without checksums; the checkpoint is then unchanged
   */
  List<String> upgradeCheckpoint() throws IOException {
    CheckpointMetadataFile metadata;
    try {
      metadata = new CheckpointMetadataFile(getMetadataFile());
    } catch (IOException e) {
      return List.of(getMetadataFile() + " is corrupt: " + e);
    }
    List<String> damage =
        metadata.getKeyedStateSizes().entrySet().stream()
            .filter(entry -> resolveFile(entry.getKey()).toFile().length() != entry.getValue())
            .map(entry ->
                resolveFile(entry.getKey())
                    + " is missing or truncated: expected "
                    + entry.getValue()
                    + " bytes")
            .toList();
    if (damage.isEmpty()) {
      completeCheckpoint(metadata, Map.of());
    }
    return damage;
  }

  /** Resolves a name that is relative to this checkpoint. */
  Path resolveFile(String name) {
    return name.startsWith("../")
        ? directory.resolveSibling(name.substring("../".length()))
        : directory.resolve(name);
  }
}
