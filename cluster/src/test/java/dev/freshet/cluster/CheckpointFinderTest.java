package dev.freshet.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class CheckpointFinderTest {
  @TempDir Path root;

  private static Path writeCheckpoint(
      Path jobDirectory, int id, String metadata, long modifiedSeconds) throws IOException {
    Path checkpoint = Files.createDirectories(jobDirectory.resolve("chk-" + id));
    Path file = Files.writeString(checkpoint.resolve("_metadata"), metadata);
    Files.setLastModifiedTime(file, FileTime.fromMillis(1000 * modifiedSeconds));
    return checkpoint;
  }

  @Test
  void findsHighestCompleteIdRegardlessOfModificationTime() throws IOException {
    Path job = root.resolve("a job 100%");
    Path older = writeCheckpoint(job, 9, "state", 200);
    Path latest = writeCheckpoint(job, 10, "state", 100);
    Path emptyMetadata = writeCheckpoint(job, 11, "", 300);
    Path inProgress = Files.createDirectory(job.resolve("chk-12"));
    Files.createDirectory(job.resolve("shared"));

    assertThat(CheckpointFinder.findLatest(job)).contains(latest);
    assertThat(CheckpointFinder.listLatestFirst(job))
        .containsExactly(inProgress, emptyMetadata, latest, older);
  }

  @Test
  void ordersJobsByModificationTime() throws IOException {
    writeCheckpoint(root.resolve("first-job"), 50, "state", 100);
    Path latest = writeCheckpoint(root.resolve("second-job"), 2, "state", 200);
    Files.writeString(root.resolve("notes.txt"), "not a job directory");

    assertThat(CheckpointFinder.findLatestOfAnyJob(FlinkPaths.toUri(root)))
        .contains("file:" + latest);
  }

  @Test
  void stopsRetryingWhenDirectoryCannotBeListed() throws IOException {
    Files.createSymbolicLink(root.resolve("broken-link"), root.resolve("missing"));

    assertThatThrownBy(() -> CheckpointFinder.findLatest(root))
        .isInstanceOf(FileNotFoundException.class)
        .hasMessageContaining("broken-link");
  }

  @Test
  void findsNothingInMissingDirectory() throws IOException {
    assertThat(CheckpointFinder.findLatest(root.resolve("missing"))).isEmpty();
    assertThat(CheckpointFinder.findLatestOfAnyJob(FlinkPaths.toUri(root.resolve("missing"))))
        .isEmpty();
  }
}
