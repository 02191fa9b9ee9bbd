package dev.freshet.cli.commands;

import dev.freshet.cli.options.FormatOption;
import dev.freshet.cli.options.RangeOptions;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.runtime.LocalRun;
import dev.freshet.runtime.OfflineRun;
import dev.freshet.runtime.OfflineSource;
import dev.freshet.runtime.RunOptions;
import dev.freshet.runtime.storage.TransitionSource;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "replay",
    description = {
      "Train offline on recorded steps, with no actors, and exit.",
      "A run directory with its own config reproduces that run's policy. Run it again with the same --out to resume."
    })
public final class ReplayCommand extends LocalRunCommand {
  @Option(
      names = "--from",
      required = true,
      paramLabel = "SOURCE",
      description =
          "A run directory, a .csv, .jsonl or .avro file, a dataset (see docs/datasets.md), or kafka://HOST:PORT/TOPIC.")
  private String location = "";

  @Option(
      names = "--policy",
      paramLabel = "NAME",
      description =
          "The policy whose steps are read from a topic (default: the source run's, or the config's).")
  private Optional<String> policy = Optional.empty();

  @Mixin private RangeOptions range = new RangeOptions();
  @Mixin private FormatOption format = new FormatOption();

  @Override
  List<String> getAssignments() {
    return format.getAssignments();
  }

  @Override
  Optional<Path> getSourcePath() {
    return TransitionSource.findPath(location);
  }

  @Override
  boolean runsActors(LearnerConfig config) {
    return false;
  }

  @Override
  LocalRun startRun(LearnerConfig config, RunOptions.Builder options) {
    return OfflineRun.start(
        config, new OfflineSource(location, policy, range.toRange()), options.build());
  }
}
