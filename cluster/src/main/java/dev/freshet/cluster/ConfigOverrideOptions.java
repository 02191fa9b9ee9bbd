package dev.freshet.cluster;

import dev.freshet.environments.Environments;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.ConfigFile;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Option;

/** The command-line options that override keys of each config file that a command reads. */
public class ConfigOverrideOptions {
  @Option(names = "--seed", paramLabel = "N", description = "Override the config's seed.")
  private Optional<Long> seed = Optional.empty();

  @Option(
      names = "--set",
      paramLabel = "KEY=VALUE",
      description = "Override a key, such as algorithm.gamma=0.9. May be repeated.")
  private List<String> assignments = new ArrayList<>();

  /** Reads {@code file}, applies the overrides, and validates the result. */
  public final LearnerConfig readConfig(Path file) {
    return readConfig(file, Environments.spaces());
  }

  /**
   * Like {@link #readConfig(Path)}, resolving the spaces of {@code env} with {@code environments}.
   */
  public final LearnerConfig readConfig(Path file, Config.Catalog environments) {
    return readConfig(file, List.of(), environments);
  }

  /** Like {@link #readConfig(Path, Config.Catalog)}, with {@code lastAssignments} applied last. */
  protected final LearnerConfig readConfig(
      Path file, List<String> lastAssignments, Config.Catalog environments) {
    List<String> overrides = new ArrayList<>(assignments);
    seed.ifPresent(value -> overrides.add("seed=" + value));
    overrides.addAll(lastAssignments);
    return LearnerConfig.read(ConfigFile.read(file, overrides), environments);
  }

  public final Optional<Long> getSeed() {
    return seed;
  }
}
