package dev.freshet.cli.options;

import dev.freshet.cluster.ConfigOverrideOptions;
import dev.freshet.environments.EnvironmentPool;
import dev.freshet.environments.Environments;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.dataset.DatasetCatalog;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Parameters;

/** A config file, and the options that override its keys. */
public final class ConfigOptions extends ConfigOverrideOptions {
  @Parameters(
      paramLabel = "CONFIG",
      description = "A YAML file, such as examples/cartpole-dqn.yaml.")
  private Path file = Path.of("");

  public LearnerConfig readConfig() {
    return readConfig(file, new DatasetCatalog(Environments.spaces(), Optional.empty()));
  }

  /** Reads the config, and leaves in {@code pool} the environment that reported its spaces. */
  public LearnerConfig readConfig(EnvironmentPool pool) {
    return readConfig(List.of(), new DatasetCatalog(pool, Optional.empty()));
  }

  /** Reads the config with the spaces of {@code catalog}, and applies {@code assignments} last. */
  public LearnerConfig readConfig(List<String> assignments, DatasetCatalog catalog) {
    return readConfig(file, assignments, catalog);
  }
}
