package dev.freshet.cli.options;

import dev.freshet.client.Topics;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.runtime.ConfigLoader;
import dev.freshet.runtime.storage.PolicyLocation;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.Optional;
import java.util.function.Function;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The options that identify a {@link PolicyLocation}. */
public final class PolicyLocationOptions {
  public @Mixin JobOptions job = new JobOptions();

  @Option(
      names = "--config",
      paramLabel = "CONFIG",
      description = "Defines the policy, its spaces and its topic prefix, if no job has run yet.")
  private Optional<Path> configFile = Optional.empty();

  /**
   * Returns the location that the options identify.
   *
   * @param directory if present, takes the place of {@code --out}
   * @param topics if present, takes the place of {@code --kafka} and {@code --prefix}
   */
  public PolicyLocation resolveLocation(Optional<RunDirectory> directory, Optional<Topics> topics) {
    return resolveLocation(directory, topics, ConfigLoader::load);
  }

  /**
   * Returns the location that {@code source} is imported into. A dataset supplies default spaces.
   */
  public PolicyLocation resolveImportLocation(Path source, FormatOption format, Charset encoding) {
    if (format.isPresent() && configFile.isEmpty()) {
      throw new InputException(
          "--format needs --config, which may be the config.yaml of a run directory");
    }
    return resolveLocation(
        Optional.empty(),
        Optional.empty(),
        file -> format.readConfig(file, Optional.of(source), encoding));
  }

  private PolicyLocation resolveLocation(
      Optional<RunDirectory> directory,
      Optional<Topics> topics,
      Function<Path, LearnerConfig> loader) {
    Optional<RunDirectory> runDirectory = directory.or(() -> job.runDirectory);
    boolean usesBrokers = topics.isPresent() || job.bootstrapServers.isPresent();
    Optional<LearnerConfig> explicitConfig =
        configFile
            .map(loader)
            .or(() -> runDirectory.filter(_ -> usesBrokers).map(RunDirectory::readLearnerConfig));
    Optional<Config> general = explicitConfig.map(LearnerConfig::general);
    String policy =
        job.resolvePolicy(() -> general.or(() -> runDirectory.map(RunDirectory::readConfig)));
    if (usesBrokers) {
      return new PolicyLocation(
          policy,
          explicitConfig,
          Optional.empty(),
          () -> topics.orElseGet(() -> job.resolveBrokerTopics(general)));
    }
    RunDirectory resolvedDirectory = runDirectory.orElseGet(() -> RunDirectory.getDefault(policy));
    return new PolicyLocation(
        policy,
        explicitConfig,
        Optional.of(resolvedDirectory),
        () -> resolvedDirectory.resolveLiveTopics(job.kafka));
  }
}
