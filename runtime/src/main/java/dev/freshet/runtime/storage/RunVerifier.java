package dev.freshet.runtime.storage;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.apache.flink.util.FileUtils;

/**
 * Verifies a locked run directory before a run uses it. A damaged file that the run can write again
 * is reported and moved aside. Any other is an error, and the directory is then unchanged.
 */
record RunVerifier(
    RunDirectory files, EmbeddedLog log, boolean acceptDataLoss, Consumer<String> onWarning) {

  /** Returns the checksums of the files that remain valid while a run is active. */
  SortedMap<String, FileChecksum> verifyAndRepair() throws IOException {
    boolean hasChecksums = files.getChecksumFile().exists();
    SortedMap<String, FileChecksum> checksums = files.readChecksums();
    getInputFiles().forEach(files::verifyFile);
    List<EmbeddedLog.Damage> logDamage =
        files.hasEmbeddedLog() ? log.findDamage(onWarning) : List.of();
    if (!files.isOfflineRun()) {
      logDamage.forEach(damage -> log.checkRepairable(damage, acceptDataLoss));
    }
    if (files.isInitialized()) {
      warnIfMissing(files.getChecksumFile());
    }
    if (hasChecksums && files.hasEmbeddedLog()) {
      warnIfMissing(files.getLogChecksumFile());
    }
    removeDamagedFiles(checksums, hasChecksums);
    repairLog(logDamage);
    if (!hasChecksums) {
      for (Path file : getInputFiles()) {
        addIfExists(checksums, file);
      }
    }
    return checksums;
  }

  /** Returns the files that record how the run began, which cannot be written again. */
  private List<Path> getInputFiles() {
    return List.of(
        files.getConfigFile(),
        files.getManifestFile(),
        files.getSweepFile(),
        files.getInitialPolicyFile(),
        files.getModuleFile());
  }

  private void warnIfMissing(ChecksumFile file) {
    if (!file.exists()) {
      onWarning.accept(
          file.path()
              + " is missing, as in a run of Freshet's first release; the files that it would list are accepted as they are");
    }
  }

  private void removeDamagedFiles(SortedMap<String, FileChecksum> checksums, boolean hasChecksums)
      throws IOException {
    CheckpointDirectory checkpoints = new CheckpointDirectory(files.getCheckpointDirectory());
    for (Map.Entry<String, FileChecksum> entry : new TreeMap<>(checksums).entrySet()) {
      Path file = files.root().resolve(entry.getKey());
      if (file.startsWith(checkpoints.path())) {
        // A checkpoint has its own checksums. This entry shows only that it existed.
        Path checkpoint =
            checkpoints.path().resolve(checkpoints.path().relativize(file).getName(0));
        if (!new StoredCheckpoint(checkpoint).wasCompleted()) {
          onWarning.accept(checkpoint + " is missing");
          checkpoints.markLost(checkpoint);
        }
        checksums.remove(entry.getKey());
        continue;
      }
      Optional<String> damage = entry.getValue().findDamage(file);
      if (damage.isPresent()) {
        onWarning.accept(damage.get() + moveDamagedFile(file) + "; the next run writes it again");
      }
      if (damage.isPresent() || file.startsWith(files.getSavedModelDirectory())) {
        checksums.remove(entry.getKey());
      }
    }
    checkpoints.repairCheckpoints(hasChecksums, onWarning);
    // A finished online run has taken a checkpoint, though the first release does not list it.
    if (files.isOnlineRun() && Files.exists(files.getSummaryFile()) && !files.hasLearnerState()) {
      onWarning.accept(checkpoints.path() + " has no complete checkpoint");
      checkpoints.markLost(checkpoints.path().resolve("chk-0"));
    }
  }

  /**
   * Keeps {@code file}, which a user may have replaced on purpose. Returns a clause for the
   * warning.
   */
  private String moveDamagedFile(Path file) throws IOException {
    if (!Files.exists(file)) {
      return "";
    }
    Path directory = Files.createDirectories(files.root().resolve("damaged"));
    Path target = Files.createTempDirectory(directory, "").resolve(file.getFileName());
    return "; it is now " + Files.move(file, target);
  }

  private void repairLog(List<EmbeddedLog.Damage> damage) throws IOException {
    if (files.isOfflineRun()
        && damage.stream().anyMatch(entry -> !entry.getType().isReplaceable())) {
      // An offline run's log holds only output, but its checkpoints have offsets into that log.
      damage.forEach(entry -> onWarning.accept(entry.message() + "; the replay starts over"));
      FileUtils.cleanDirectory(files.getCheckpointDirectory().toFile());
      FileUtils.deleteDirectory(files.getKafkaDirectory().toFile());
    }
    if (files.hasEmbeddedLog()) {
      log.repairFiles(damage, onWarning);
    } else {
      log.forgetChecksums();
    }
  }

  private void addIfExists(Map<String, FileChecksum> checksums, Path file) throws IOException {
    if (Files.exists(file)) {
      checksums.put(files.toName(file), FileChecksum.computeForFile(file));
    }
  }
}
