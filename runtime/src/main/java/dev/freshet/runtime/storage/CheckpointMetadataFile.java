package dev.freshet.runtime.storage;

import dev.freshet.cluster.FlinkPaths;
import dev.freshet.connectors.source.KafkaSources;
import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.core.memory.DataInputViewStreamWrapper;
import org.apache.flink.runtime.checkpoint.Checkpoints;
import org.apache.flink.runtime.checkpoint.OperatorState;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.apache.flink.runtime.checkpoint.StateObjectCollection;
import org.apache.flink.runtime.checkpoint.metadata.CheckpointMetadata;
import org.apache.flink.runtime.state.IncrementalKeyedStateHandle.HandleAndLocalPath;
import org.apache.flink.runtime.state.IncrementalRemoteKeyedStateHandle;
import org.apache.flink.runtime.state.KeyGroupsStateHandle;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.OperatorStateHandle;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.apache.flink.runtime.state.filesystem.FileStateHandle;
import org.apache.flink.runtime.state.filesystem.RelativeFileStateHandle;
import org.apache.kafka.common.TopicPartition;

/**
 * A checkpoint's metadata, with every path relative to the checkpoint. Flink stores the files of an
 * incremental checkpoint by absolute path, so a copy would read, and later delete, the original's.
 */
final class CheckpointMetadataFile {
  private static final String SHARED_PREFIX = "../" + CheckpointDirectory.SHARED_DIRECTORY + "/";

  /** The name under which Flink's source operator stores its splits. */
  private static final String SOURCE_STATE_NAME = "SourceReaderState";

  private final CheckpointMetadata metadata;
  private final SortedMap<String, Long> keyedStateSizes = new TreeMap<>();

  /** Reads {@code file}, which must be in the checkpoint's directory. */
  CheckpointMetadataFile(Path file) throws IOException {
    try (DataInputStream in =
        new DataInputStream(new BufferedInputStream(Files.newInputStream(file)))) {
      metadata =
          Checkpoints.loadCheckpointMetadata(
              in, CheckpointMetadataFile.class.getClassLoader(), FlinkPaths.toUri(file));
    } catch (RuntimeException e) {
      throw new IOException(e);
    }
    for (OperatorState operator : metadata.getOperatorStates()) {
      Map.copyOf(operator.getSubtaskStates())
          .forEach((index, subtask) -> operator.putState(index, relativizeSubtask(subtask)));
    }
  }

  private OperatorSubtaskState relativizeSubtask(OperatorSubtaskState subtask) {
    return subtask.toBuilder()
        .setManagedKeyedState(
            new StateObjectCollection<>(
                subtask.getManagedKeyedState().stream().map(this::relativizeKeyedState).toList()))
        .build();
  }

  private KeyedStateHandle relativizeKeyedState(KeyedStateHandle state) {
    if (state instanceof KeyGroupsStateHandle heapState) {
      recordSize(heapState.getDelegateStateHandle());
    }
    if (!(state instanceof IncrementalRemoteKeyedStateHandle incremental)) {
      return state;
    }
    // RocksDB's private files, such as its manifest, are in the shared directory too.
    return IncrementalRemoteKeyedStateHandle.restore(
        incremental.getBackendIdentifier(),
        incremental.getKeyGroupRange(),
        incremental.getCheckpointId(),
        relativizeSharedFiles(incremental.getSharedState()),
        relativizeSharedFiles(incremental.getPrivateState()),
        incremental.getMetaDataStateHandle(),
        incremental.getCheckpointedSize(),
        incremental.getStateHandleId());
  }

  private List<HandleAndLocalPath> relativizeSharedFiles(List<HandleAndLocalPath> files) {
    for (HandleAndLocalPath file : files) {
      if (file.getHandle() instanceof FileStateHandle handle) {
        file.replaceHandle(
            new RelativeFileStateHandle(
                handle.getFilePath(),
                SHARED_PREFIX + handle.getFilePath().getName(),
                handle.getStateSize()));
        recordSize(file.getHandle());
      }
    }
    return files;
  }

  private void recordSize(StreamStateHandle handle) {
    if (handle instanceof RelativeFileStateHandle relative) {
      keyedStateSizes.put(relative.getRelativePath(), relative.getStateSize());
    }
  }

  /** Returns the size of each file of keyed state, by its path relative to the checkpoint. */
  SortedMap<String, Long> getKeyedStateSizes() {
    return keyedStateSizes;
  }

  /** Returns the offset at which the job's Kafka sources resume, for each partition. */
  Map<TopicPartition, Long> readSourceOffsets() throws IOException {
    Map<TopicPartition, Long> offsets = new HashMap<>();
    for (OperatorStateHandle handle :
        metadata.getOperatorStates().stream()
            .flatMap(operator -> operator.getStates().stream())
            .flatMap(subtask -> subtask.getManagedOperatorState().stream())
            .toList()) {
      OperatorStateHandle.StateMetaInfo splits =
          handle.getStateNameToPartitionOffsets().get(SOURCE_STATE_NAME);
      if (splits == null) {
        continue;
      }
      try (FSDataInputStream in = handle.openInputStream()) {
        for (long position : splits.getOffsets()) {
          in.seek(position);
          KafkaPartitionSplit split =
              KafkaSources.deserializeSplit(
                  BytePrimitiveArraySerializer.INSTANCE.deserialize(
                      new DataInputViewStreamWrapper(in)));
          offsets.put(split.getTopicPartition(), split.getStartingOffset());
        }
      }
    }
    return offsets;
  }

  byte[] encode() throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    Checkpoints.storeCheckpointMetadata(metadata, bytes);
    return bytes.toByteArray();
  }
}
