package dev.freshet.cli.options;

import dev.freshet.environments.Environments;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.dataset.DatasetCatalog;
import dev.freshet.schemas.config.ConfigFile;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Option;

/** The format of a log whose file name does not give it. */
public final class FormatOption {
  @Option(
      names = "--format",
      paramLabel = "FORMAT",
      description =
          "vw or dsjson, to read a contextual-bandit log of Vowpal Wabbit. It sets dataset.format.")
  private Optional<String> format = Optional.empty();

  public boolean isPresent() {
    return format.isPresent();
  }

  /** Returns the assignments that apply this option to a config. */
  public List<String> getAssignments() {
    return format.map(name -> "dataset.format=" + name).stream().toList();
  }

  /** Reads {@code configFile} with this option, and with default spaces from {@code source}. */
  public LearnerConfig readConfig(Path configFile, Optional<Path> source, Charset encoding) {
    return LearnerConfig.read(
        ConfigFile.read(configFile, getAssignments()),
        new DatasetCatalog(Environments.spaces(), source, encoding));
  }
}
