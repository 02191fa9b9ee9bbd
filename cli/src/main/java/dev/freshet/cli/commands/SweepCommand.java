package dev.freshet.cli.commands;

import dev.freshet.cli.ConsoleSweepListener;
import dev.freshet.cli.ProgressPrinter;
import dev.freshet.cli.SignalHandler;
import dev.freshet.cli.SweepFormatter;
import dev.freshet.cli.options.ConfigOptions;
import dev.freshet.cli.options.LocalRunOptions;
import dev.freshet.cli.options.RangeOptions;
import dev.freshet.client.FailureException;
import dev.freshet.environments.EnvironmentPool;
import dev.freshet.recordings.dataset.DatasetCatalog;
import dev.freshet.runtime.OfflineSource;
import dev.freshet.runtime.RunOptions;
import dev.freshet.runtime.Sweep;
import dev.freshet.runtime.SweepOptions;
import dev.freshet.runtime.storage.TransitionSource;
import dev.freshet.runtime.sweep.SweepGrid;
import dev.freshet.runtime.sweep.SweepResult;
import dev.freshet.runtime.sweep.SweepState;
import dev.freshet.schemas.InputException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "sweep",
    description = {
      "Train a config with several seeds and hyperparameter values, in one job, and rank the settings.",
      "Run it again with the same --out to resume."
    })
public final class SweepCommand extends BaseCommand {
  @Mixin private ConfigOptions configOptions = new ConfigOptions();

  @Option(
      names = "--grid",
      paramLabel = "KEY=VALUES",
      description =
          "Try each comma-separated value of a key, such as algorithm.learning_rate=1e-3,3e-4. May be repeated, to try every combination.")
  private List<String> axes = new ArrayList<>();

  @Option(
      names = "--seeds",
      paramLabel = "N",
      split = ",",
      description = "Try each setting with these seeds (default: the config's).")
  private List<Long> seeds = new ArrayList<>();

  @Option(
      names = "--out",
      paramLabel = "DIR",
      description = "The sweep's directory (default: runs/<policy>-sweep).")
  private Optional<Path> outputDirectory = Optional.empty();

  @Option(
      names = "--halving",
      paramLabel = "N",
      description =
          "Use successive halving: after each round, the best 1/N of the settings continue to N times as many steps.")
  private Optional<Integer> halvingFactor = Optional.empty();

  @Option(
      names = "--parallel",
      paramLabel = "N",
      description = "The most trials that run at once (default: 4 for each processor).")
  private Optional<Integer> parallelTrials = Optional.empty();

  @Option(
      names = "--from",
      paramLabel = "SOURCE",
      description = "Train every trial offline, from one read of a source of \"freshet replay\".")
  private Optional<String> location = Optional.empty();

  @Option(
      names = "--policy",
      paramLabel = "NAME",
      description = "With --from: the policy whose steps are read from a topic.")
  private Optional<String> sourcePolicy = Optional.empty();

  @Option(
      names = "--accept-data-loss",
      description =
          "Resume even if records that the checkpoint needs are damaged, and count them as lost.")
  private boolean acceptDataLoss;

  @Mixin private RangeOptions range = new RangeOptions();
  @Mixin private LocalRunOptions runOptions = new LocalRunOptions();

  @Override
  void run() {
    if (location.isEmpty() && (sourcePolicy.isPresent() || !range.toRange().isUnbounded())) {
      throw new InputException("--policy, --offsets, --since and --until apply only with --from");
    }
    if (configOptions.getSeed().isPresent() && !seeds.isEmpty()) {
      throw new InputException("--seed and --seeds cannot be used together");
    }
    SweepOptions options =
        new SweepOptions(
            location.map(present -> new OfflineSource(present, sourcePolicy, range.toRange())),
            halvingFactor,
            parallelTrials);
    SweepResult result = runSweep(options);
    printResult(result.toJson(), SweepFormatter.formatResult(result));
    long failedCount = result.countTrials(SweepState.Status.FAILED);
    if (failedCount > 0) {
      throw new FailureException(
          failedCount
              + " of "
              + result.trials().size()
              + " trials failed; run the same command to try them again");
    }
  }

  private SweepResult runSweep(SweepOptions options) {
    try (EnvironmentPool pool = new EnvironmentPool();
        ProgressPrinter printer = new ProgressPrinter(getErrorWriter())) {
      DatasetCatalog catalog =
          new DatasetCatalog(
              pool, location.flatMap(TransitionSource::findPath), runOptions.getEncoding());
      SweepGrid grid =
          SweepGrid.expand(
              axes, seeds, assignments -> configOptions.readConfig(assignments, catalog));
      RunOptions.Builder builder =
          runOptions
              .createBuilder()
              .environments(pool)
              .acceptDataLoss(acceptDataLoss)
              .listener(new ConsoleSweepListener(printer, grid.trials().size()));
      outputDirectory.ifPresent(builder::outputDirectory);
      Sweep sweep = new Sweep(grid, options, builder.build());
      try (SignalHandler _ = SignalHandler.cancelOnSignal(sweep::cancel, printer)) {
        return sweep.runTrials();
      }
    }
  }
}
