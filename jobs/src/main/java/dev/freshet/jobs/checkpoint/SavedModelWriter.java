package dev.freshet.jobs.checkpoint;

import dev.freshet.learning.control.SavedModel;
import dev.freshet.schemas.wire.SavedVersion;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.apache.flink.core.fs.FSDataOutputStream;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;

/** Writes one policy's saved models as policy files to a Flink file system. */
public final class SavedModelWriter {
  private final Path directory;
  private final UnaryOperator<byte[]> policyCompleter;
  private Map<String, SavedModel> writtenModels = new LinkedHashMap<>();

  /** Creates a writer that makes each policy file self-contained with {@code policyCompleter}. */
  public SavedModelWriter(
      String savesDirectory, String policy, UnaryOperator<byte[]> policyCompleter) {
    this.policyCompleter = policyCompleter;
    directory = new Path(savesDirectory, policy);
  }

  /**
   * Writes new and changed models, and deletes the files that this instance wrote for models no
   * longer in {@code savedModels}.
   */
  void syncFiles(List<SavedModel> savedModels) throws IOException {
    FileSystem fileSystem = directory.getFileSystem();
    Map<String, SavedModel> retainedModels = new LinkedHashMap<>();
    for (SavedModel savedModel : savedModels) {
      retainedModels.put(savedModel.name(), savedModel);
      if (!savedModel.equals(writtenModels.remove(savedModel.name()))) {
        Path tempFile = new Path(directory, ".draft");
        try (FSDataOutputStream out = fileSystem.create(tempFile, FileSystem.WriteMode.OVERWRITE)) {
          out.write(policyCompleter.apply(savedModel.policyBytes()));
          out.sync();
        }
        // Some file systems cannot rename onto an existing file.
        Path file = getFilePath(savedModel.name());
        if (!fileSystem.rename(tempFile, file)
            && !(fileSystem.delete(file, false) && fileSystem.rename(tempFile, file))) {
          throw new IOException("cannot rename " + tempFile + " to " + file);
        }
      }
    }
    for (String name : writtenModels.keySet()) {
      fileSystem.delete(getFilePath(name), false);
    }
    writtenModels = retainedModels;
  }

  List<SavedVersion> listSavedVersions() {
    return writtenModels.values().stream()
        .map(savedModel ->
            new SavedVersion(
                savedModel.name(),
                savedModel.version(),
                savedModel.periodic(),
                getFilePath(savedModel.name()).toString().replaceFirst("^file:", "")))
        .toList();
  }

  private Path getFilePath(String name) {
    return new Path(directory, name + ".safetensors");
  }
}
