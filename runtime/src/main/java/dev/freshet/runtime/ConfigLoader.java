package dev.freshet.runtime;

import dev.freshet.environments.Environments;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.dataset.DatasetCatalog;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.ConfigFile;
import dev.freshet.schemas.config.Section;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/**
 * Reads and validates configs. The observation and action spaces of a config's {@code env} are
 * resolved.
 */
public final class ConfigLoader {
  private ConfigLoader() {}

  /**
   * Reads a config file.
   *
   * @param file a YAML file
   * @param overrides assignments that replace its keys, such as {@code "algorithm.gamma=0.9"}
   * @throws InputException if the file cannot be read or the config is invalid
   */
  public static LearnerConfig load(Path file, String... overrides) {
    return resolveConfig(ConfigFile.read(file, List.of(overrides)), Optional.empty());
  }

  /**
   * Reads a config file whose spaces default to those of a dataset.
   *
   * @param file a YAML file
   * @param dataset the file or directory that the steps will be read from
   * @param overrides assignments that replace its keys, such as {@code "algorithm.gamma=0.9"}
   * @throws InputException if the file cannot be read, or the config or the dataset is invalid
   */
  public static LearnerConfig loadForDataset(Path file, Path dataset, String... overrides) {
    return resolveConfig(ConfigFile.read(file, List.of(overrides)), Optional.of(dataset));
  }

  /**
   * Parses a config.
   *
   * @param yaml the text of a config file
   * @param overrides assignments that replace its keys, such as {@code "algorithm.gamma=0.9"}
   * @throws InputException if the config is invalid
   */
  public static LearnerConfig parse(String yaml, String... overrides) {
    return resolveConfig(ConfigFile.parse("config", yaml, List.of(overrides)), Optional.empty());
  }

  private static LearnerConfig resolveConfig(Section root, Optional<Path> dataset) {
    return LearnerConfig.read(root, new DatasetCatalog(Environments.spaces(), dataset));
  }
}
