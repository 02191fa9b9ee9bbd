package dev.freshet.runtime.storage;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import org.apache.commons.io.file.PathUtils;
import org.apache.flink.runtime.checkpoint.Checkpoints;
import org.apache.flink.runtime.checkpoint.OperatorState;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.apache.flink.runtime.checkpoint.metadata.CheckpointMetadata;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.runtime.state.IncrementalKeyedStateHandle.HandleAndLocalPath;
import org.apache.flink.runtime.state.IncrementalRemoteKeyedStateHandle;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.filesystem.FileStateHandle;
import org.apache.flink.runtime.state.memory.ByteStreamStateHandle;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Starts from two incremental checkpoints as the first release wrote them, with absolute paths. */
class CheckpointDirectoryTest {
  @TempDir Path directory;
  private final List<String> warnings = new ArrayList<>();

  @BeforeEach
  void writeCheckpoints() throws IOException {
    writeCheckpoint(1);
    writeCheckpoint(2);
  }

  private List<HandleAndLocalPath> createSharedFile(String name) throws IOException {
    Path file = Files.createDirectories(directory.resolve("shared")).resolve(name);
    Files.write(file, new byte[] {1});
    return List.of(
        HandleAndLocalPath.of(
            new FileStateHandle(new org.apache.flink.core.fs.Path(file.toUri()), 1), name));
  }

  private void writeCheckpoint(int id) throws IOException {
    IncrementalRemoteKeyedStateHandle keyedState =
        new IncrementalRemoteKeyedStateHandle(
            new UUID(0, 0),
            KeyGroupRange.of(0, 127),
            id,
            createSharedFile("sst-" + id),
            createSharedFile("manifest-" + id),
            new ByteStreamStateHandle("meta", new byte[1]));
    OperatorState operator = new OperatorState("learner", "learner", new OperatorID(), 1, 128);
    operator.putState(0, OperatorSubtaskState.builder().setManagedKeyedState(keyedState).build());
    try (OutputStream out =
        Files.newOutputStream(
            Files.createDirectories(directory.resolve("chk-" + id)).resolve("_metadata"))) {
      Checkpoints.storeCheckpointMetadata(
          new CheckpointMetadata(id, List.of(operator), List.of()), out);
    }
  }

  private void repairCheckpoints(Path path, boolean requiresChecksums) throws IOException {
    new CheckpointDirectory(path).repairCheckpoints(requiresChecksums, warnings::add);
  }

  @Test
  void makesCopyReferOnlyToItsOwnFiles(@TempDir Path copy) throws IOException {
    PathUtils.copyDirectory(directory, copy);

    repairCheckpoints(copy, false);

    try (DataInputStream in =
        new DataInputStream(Files.newInputStream(copy.resolve("chk-2/_metadata")))) {
      assertThat(
              Checkpoints.loadCheckpointMetadata(
                      in, getClass().getClassLoader(), copy.resolve("chk-2").toString())
                  .getOperatorStates())
          .flatMap(OperatorState::getStates)
          .flatMap(OperatorSubtaskState::getManagedKeyedState)
          .flatMap(state ->
              ((IncrementalRemoteKeyedStateHandle) state)
                  .streamSubHandles()
                  .flatMap(handle -> handle.maybeGetPath().stream())
                  .map(path -> Path.of(path.getPath()))
                  .toList())
          .containsExactlyInAnyOrder(
              copy.resolve("shared/sst-2"), copy.resolve("shared/manifest-2"));
    }
    assertThat(warnings).isEmpty();
  }

  @Test
  void deletesInterruptedCheckpointAndUnreferencedSharedFilesWithoutWarning() throws IOException {
    Files.createDirectory(directory.resolve("chk-3"));
    createSharedFile("sst");

    repairCheckpoints(directory, false);

    assertThat(directory.toFile().list()).containsExactlyInAnyOrder("chk-1", "chk-2", "shared");
    assertThat(directory.resolve("shared").toFile().list())
        .containsExactlyInAnyOrder("sst-1", "manifest-1", "sst-2", "manifest-2");
    assertThat(warnings).isEmpty();
  }

  @Test
  void deletesCheckpointInterruptedAfterItsChecksumsWithoutWarning() throws IOException {
    repairCheckpoints(directory, false);
    Files.move(directory.resolve("chk-2/_metadata"), directory.resolve("chk-2/_metadata.part"));

    repairCheckpoints(directory, true);

    assertThat(directory.toFile().list()).containsExactlyInAnyOrder("chk-1", "shared");
    assertThat(warnings).isEmpty();
  }

  @Test
  void marksLatestCheckpointLostIfItsMetadataIsTruncated() throws IOException {
    Path metadata = directory.resolve("chk-2/_metadata");
    Files.write(metadata, Arrays.copyOf(Files.readAllBytes(metadata), 20));

    repairCheckpoints(directory, false);

    assertThat(warnings).singleElement().asString().contains(metadata.toString());
    assertThat(directory.toFile().list())
        .containsExactlyInAnyOrder("chk-1", "chk-2.damaged", "shared");
  }

  @Test
  void namesEmptyDataFileOfCheckpointWithoutChecksums() throws IOException {
    Path file = Files.write(directory.resolve("shared/sst-2"), new byte[0]);

    repairCheckpoints(directory, false);

    assertThat(warnings).singleElement().asString().contains(file.toString());
  }

  @Test
  void deletesEarlierCheckpointThatNoLongerMatchesItsChecksums() throws IOException {
    repairCheckpoints(directory, false);
    Path file = Files.write(directory.resolve("shared/sst-1"), new byte[] {0});

    repairCheckpoints(directory, true);

    assertThat(warnings).singleElement().asString().contains(file + " is corrupt");
    assertThat(directory.toFile().list()).containsExactlyInAnyOrder("chk-2", "shared");
  }
}
