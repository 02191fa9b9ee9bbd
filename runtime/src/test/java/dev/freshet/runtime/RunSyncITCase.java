package dev.freshet.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Observes a run's fsync calls through Flight Recorder's {@code jdk.FileForce} event. */
class RunSyncITCase {
  private record FileSyncEvent(String path, String threadName) {
    FileSyncEvent(RecordedEvent event) {
      this(String.valueOf(event.getString("path")), event.getThread().getJavaName());
    }
  }

  /** Trains for 200 steps in {@code directory/run}, and returns the fsync calls in order. */
  private static List<FileSyncEvent> recordFileSyncs(Path directory) throws Exception {
    Path recordingFile = directory.resolve("syncs.jfr");
    try (Recording recording = new Recording()) {
      recording.enable("jdk.FileForce").withThreshold(Duration.ZERO).withoutStackTrace();
      recording.start();
      try (TrainingRun run =
          TrainingRun.start(
              ConfigLoader.parse(
                  "{policy: p, env: CartPole-v1, algorithm: {name: dqn}, stop: {env_steps: 200}}"),
              RunOptions.builder().outputDirectory(directory.resolve("run")).build())) {
        run.awaitCompletion(Duration.ofMinutes(3));
      }
      recording.dump(recordingFile);
    }
    return RecordingFile.readAllEvents(recordingFile).stream()
        .sorted(Comparator.comparing(RecordedEvent::getStartTime))
        .map(FileSyncEvent::new)
        .toList();
  }

  @Test
  void syncsLogPeriodicallyAndBeforeCheckpointAndSyncsResults(@TempDir Path directory)
      throws Exception {
    List<FileSyncEvent> syncs = recordFileSyncs(directory);

    assertThat(syncs)
        .as("the periodic sync of the log")
        .anyMatch(
            sync -> sync.threadName().equals("freshet-log-sync") && sync.path().endsWith(".log"));
    // A file is synced under its temporary name, which contains its final name.
    assertThat(syncs)
        .extracting(FileSyncEvent::path)
        .anyMatch(path -> path.contains("policy.safetensors"))
        .anyMatch(path -> path.contains("summary.json"))
        .anyMatch(path -> path.contains("/chk-") && path.contains("_metadata"));
    FileSyncEvent metadataSync =
        syncs.stream()
            .filter(sync -> sync.path().contains("/chk-") && sync.path().contains("_metadata"))
            .findFirst()
            .orElseThrow();
    assertThat(syncs.subList(0, syncs.indexOf(metadataSync)))
        .as("the sync of the transitions before a checkpoint completes")
        .anyMatch(sync ->
            sync.threadName().equals(metadataSync.threadName())
                && sync.path().matches(".*transitions.*\\.log"));
  }
}
