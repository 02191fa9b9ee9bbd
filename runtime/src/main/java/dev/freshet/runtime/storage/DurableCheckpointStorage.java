package dev.freshet.runtime.storage;

import dev.freshet.cluster.FlinkPaths;
import dev.freshet.schemas.util.FileSync;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.core.fs.local.LocalDataOutputStream;
import org.apache.flink.runtime.state.CheckpointMetadataOutputStream;
import org.apache.flink.runtime.state.CheckpointStorage;
import org.apache.flink.runtime.state.CheckpointStorageAccess;
import org.apache.flink.runtime.state.CheckpointStorageFactory;
import org.apache.flink.runtime.state.CheckpointStorageLocation;
import org.apache.flink.runtime.state.CheckpointStorageLocationReference;
import org.apache.flink.runtime.state.CompletedCheckpointStorageLocation;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.apache.flink.runtime.state.filesystem.AbstractFsCheckpointStorageAccess;
import org.apache.flink.runtime.state.filesystem.FsCheckpointStorageAccess;
import org.apache.flink.runtime.state.filesystem.FsCheckpointStorageLocation;
import org.apache.flink.runtime.state.filesystem.FsCompletedCheckpointStorageLocation;
import org.apache.flink.util.FileUtils;

/**
 * Flink's file system storage for a local directory, with a different last step. A checkpoint
 * completes only after its files and the embedded Kafka log are synced, and its checksums and
 * relative paths are written. That runs on an I/O thread of the JobManager, not in a task.
 *
 * @param checkpointDirectory the absolute path of a {@link CheckpointDirectory}
 */
public record DurableCheckpointStorage(String checkpointDirectory) implements CheckpointStorage {
  /** The earlier of the two is the fallback if the later is damaged. */
  public static final int RETAINED_CHECKPOINTS = 2;

  private static final int INLINE_STATE_BYTES =
      (int) CheckpointingOptions.FS_SMALL_FILE_THRESHOLD.defaultValue().getBytes();
  private static final int WRITE_BUFFER_BYTES = 1 << 16;
  private static final ConfigOption<String> DIRECTORY =
      ConfigOptions.key("freshet.checkpoint-directory").stringType().noDefaultValue();

  /** Flink instantiates this class by name. */
  public static final class Factory implements CheckpointStorageFactory<DurableCheckpointStorage> {
    @Override
    public DurableCheckpointStorage createFromConfig(ReadableConfig config, ClassLoader loader) {
      return new DurableCheckpointStorage(config.get(DIRECTORY));
    }
  }

  /** Returns the settings with which a job stores its checkpoints in {@code directory}. */
  public static Configuration createJobConfiguration(Path directory) {
    return new Configuration()
        .set(CheckpointingOptions.CHECKPOINT_STORAGE, Factory.class.getName())
        .set(DIRECTORY, directory.toAbsolutePath().toString());
  }

  @Override
  public CompletedCheckpointStorageLocation resolveCheckpoint(String pointer) throws IOException {
    return resolveLocation(pointer);
  }

  private static CompletedCheckpointStorageLocation resolveLocation(String pointer)
      throws IOException {
    return new CompletedLocation(
        AbstractFsCheckpointStorageAccess.resolveCheckpointPointer(pointer));
  }

  @Override
  public CheckpointStorageAccess createCheckpointStorage(JobID jobId) throws IOException {
    return new StorageAccess(new CheckpointDirectory(Path.of(checkpointDirectory)), jobId);
  }

  private static final class StorageAccess extends FsCheckpointStorageAccess {
    private final CheckpointDirectory directory;

    /** The directories that Flink does not know of, which the job's first checkpoint supersedes. */
    private final List<Path> obsoleteDirectories = new ArrayList<>();

    private Map<String, FileChecksum> previousChecksums = Map.of();

    StorageAccess(CheckpointDirectory directory, JobID jobId) throws IOException {
      super(
          new org.apache.flink.core.fs.Path(FlinkPaths.toUri(directory.path())),
          null,
          /* createCheckpointSubDirs= */ false,
          jobId,
          INLINE_STATE_BYTES,
          WRITE_BUFFER_BYTES);
      this.directory = directory;
    }

    /** Called on the JobManager only, before the job's first checkpoint. */
    @Override
    public synchronized void initializeBaseLocationsForCheckpoint() throws IOException {
      super.initializeBaseLocationsForCheckpoint();
      obsoleteDirectories.addAll(directory.listLostCheckpoints());
      directory.listCheckpoints().stream()
          .dropWhile(checkpoint -> checkpoint.getMetadataFile().toFile().length() == 0)
          .skip(1)
          .forEach(checkpoint -> obsoleteDirectories.add(checkpoint.directory()));
    }

    @Override
    public CompletedCheckpointStorageLocation resolveCheckpoint(String pointer) throws IOException {
      return resolveLocation(pointer);
    }

    @Override
    public CheckpointStorageLocation initializeLocationForCheckpoint(long id) throws IOException {
      org.apache.flink.core.fs.Path location = createCheckpointDirectory(checkpointsDirectory, id);
      StoredCheckpoint checkpoint =
          new StoredCheckpoint(directory.path().resolve(location.getName()));
      Files.createDirectories(checkpoint.directory());
      return new FsCheckpointStorageLocation(
          fileSystem,
          location,
          sharedStateDirectory,
          taskOwnedStateDirectory,
          CheckpointStorageLocationReference.getDefault(),
          fileSizeThreshold,
          writeBufferSize) {
        @Override
        public CheckpointMetadataOutputStream createMetadataOutputStream() throws IOException {
          return new MetadataOutputStream(StorageAccess.this, checkpoint);
        }
      };
    }

    synchronized void completeCheckpoint(
        StoredCheckpoint checkpoint, CheckpointMetadataFile metadata) throws IOException {
      // The sinks have flushed, so the log has every record on which the checkpoint depends.
      LogFiles.syncSegments(directory.path().resolveSibling(RunDirectory.KAFKA_DIRECTORY_NAME));
      FileSync.syncToDisk(directory.path().resolve(CheckpointDirectory.SHARED_DIRECTORY));
      FileSync.syncToDisk(directory.path());
      checkpoint.completeCheckpoint(metadata, previousChecksums);
      previousChecksums = checkpoint.getChecksumFile().readEntries();
      obsoleteDirectories.forEach(obsolete -> FileUtils.deleteDirectoryQuietly(obsolete.toFile()));
      obsoleteDirectories.clear();
    }
  }

  /** Receives the metadata as Flink writes it, with absolute paths, in a temporary file. */
  private static final class MetadataOutputStream extends CheckpointMetadataOutputStream {
    private final StorageAccess storage;
    private final StoredCheckpoint checkpoint;
    private final Path temporaryFile;
    private final LocalDataOutputStream out;

    MetadataOutputStream(StorageAccess storage, StoredCheckpoint checkpoint) throws IOException {
      this.storage = storage;
      this.checkpoint = checkpoint;
      temporaryFile = checkpoint.getPendingMetadataFile();
      out = new LocalDataOutputStream(temporaryFile.toFile());
    }

    @Override
    public void write(int value) throws IOException {
      out.write(value);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
      out.write(bytes, offset, length);
    }

    @Override
    public long getPos() throws IOException {
      return out.getPos();
    }

    @Override
    public void flush() throws IOException {
      out.flush();
    }

    @Override
    public void sync() throws IOException {
      out.sync();
    }

    @Override
    public CompletedCheckpointStorageLocation closeAndFinalizeCheckpoint() throws IOException {
      out.close();
      storage.completeCheckpoint(checkpoint, new CheckpointMetadataFile(temporaryFile));
      return resolveLocation(FlinkPaths.toUri(checkpoint.directory()));
    }

    @Override
    public void close() throws IOException {
      out.close();
      Files.deleteIfExists(temporaryFile);
    }
  }

  /** Also deletes the checksums, with which Flink could not remove the checkpoint's directory. */
  private record CompletedLocation(FsCompletedCheckpointStorageLocation location)
      implements CompletedCheckpointStorageLocation {
    @Override
    public String getExternalPointer() {
      return location.getExternalPointer();
    }

    @Override
    public StreamStateHandle getMetadataHandle() {
      return location.getMetadataHandle();
    }

    @Override
    public void disposeStorageLocation() throws IOException {
      Files.deleteIfExists(
          new StoredCheckpoint(Path.of(location.getExclusiveCheckpointDir().getPath()))
              .getChecksumFile()
              .path());
      location.disposeStorageLocation();
    }
  }
}
