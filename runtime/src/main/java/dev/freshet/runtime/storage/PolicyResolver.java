package dev.freshet.runtime.storage;

import static java.util.Objects.requireNonNullElse;

import dev.freshet.client.FailureException;
import dev.freshet.client.admin.LearnerStatus;
import dev.freshet.cluster.FlinkPaths;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.Policy;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.runtime.remote.FileSystemPlugins;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.wire.Vitals;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Reads versions of a policy: from its run directory if no run is using that, and otherwise from
 * its job.
 */
public record PolicyResolver(PolicyLocation location) {
  private static final String EXTENSION = ".safetensors";

  /** Reads the version that actors use, or last used. */
  public PolicyFile readLatest() {
    return completePolicy(readLatestUncompleted());
  }

  private PolicyFile readLatestUncompleted() {
    return location
        .findIdleDirectory()
        .map(directory -> readVerified(directory.getPolicyFile()))
        .or(location::fetchLatestWeights)
        .orElseThrow(() ->
            new InputException(
                "no job has published policy "
                    + InputException.quote(location.policy())
                    + " on these brokers"));
  }

  /**
   * Reads the saved model with this name, or else the latest weights or saved model with this
   * version number.
   */
  public PolicyFile readVersion(String versionOrName) {
    Optional<RunDirectory> idleDirectory = location.findIdleDirectory();
    Map<String, String> savedModels =
        idleDirectory.map(this::listDirectorySavedModels).orElseGet(this::listJobSavedModels);
    if (savedModels.containsKey(versionOrName)) {
      return readSavedModel(savedModels.get(versionOrName));
    }
    // The latest weights are tried first, because a job's saved models may not be readable from
    // this machine.
    boolean hasLatest =
        idleDirectory.map(directory -> Files.exists(directory.getPolicyFile())).orElse(true);
    return Stream.<Supplier<PolicyFile>>concat(
            hasLatest ? Stream.of(this::readLatestUncompleted) : Stream.empty(),
            savedModels.values().stream().map(file -> () -> readSavedModel(file)))
        .map(Supplier::get)
        .filter(policy -> String.valueOf(policy.description().version()).equals(versionOrName))
        .findFirst()
        .map(this::completePolicy)
        .orElseThrow(() ->
            new InputException(
                InputException.quote(versionOrName)
                    + " is neither the latest version nor one of the saves, "
                    + savedModels.keySet()));
  }

  /** Adds the frozen parameters that the job did not publish. */
  private PolicyFile completePolicy(PolicyFile published) {
    if (published.isSelfContained()) {
      return published;
    }
    return location
        .directory()
        .map(directory -> directory.completePolicy(published))
        .or(() ->
            location
                .findConfig()
                .flatMap(LearnerConfig::getTorchScriptFile)
                .map(file -> file.completePolicy(published)))
        .orElseThrow(() ->
            new InputException(
                "the published weights of policy "
                    + InputException.quote(location.policy())
                    + " omit the frozen parameters of its TorchScript module; set --config to the job's config"));
  }

  private static PolicyFile readVerified(Path file) {
    return Policy.readFile(RunDirectory.resolvePolicyFile(file));
  }

  private static PolicyFile readSavedModel(String location) {
    if (!FlinkPaths.hasScheme(location)) {
      return readVerified(Path.of(location));
    }
    org.apache.flink.core.fs.Path file = new org.apache.flink.core.fs.Path(location);
    try (InputStream in = FileSystemPlugins.loadFileSystem(file).open(file)) {
      return PolicyFile.decode(in.readNBytes(PolicyFile.MAX_STORED_BYTES));
    } catch (IOException e) {
      throw new FailureException("cannot read " + location + ": " + e.getMessage(), e);
    }
  }

  private Map<String, String> listJobSavedModels() {
    Map<String, String> savedModels = new TreeMap<>();
    LearnerStatus.readOnce(location.getTopics(), location.policy())
        .vitals()
        .map(Vitals::getSaves)
        .orElse(List.of())
        .forEach(savedModel -> savedModels.put(savedModel.getName(), savedModel.getPath()));
    return savedModels;
  }

  private Map<String, String> listDirectorySavedModels(RunDirectory runDirectory) {
    Path directory = runDirectory.getSavedModelDirectory().resolve(location.policy());
    Map<String, String> savedModels = new TreeMap<>();
    for (String name :
        requireNonNullElse(
            directory.toFile().list((_, file) -> file.endsWith(EXTENSION)), new String[0])) {
      savedModels.put(
          name.substring(0, name.length() - EXTENSION.length()),
          directory.resolve(name).toString());
    }
    return savedModels;
  }
}
