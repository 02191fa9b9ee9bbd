package dev.freshet.cli.commands;

import dev.freshet.cli.ConsoleRunListener;
import dev.freshet.cli.EventPrinter;
import dev.freshet.cli.ProgressPrinter;
import dev.freshet.cli.SignalHandler;
import dev.freshet.cli.SummaryFormatter;
import dev.freshet.cli.options.ConfigOptions;
import dev.freshet.cli.options.LocalRunOptions;
import dev.freshet.environments.EnvironmentPool;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.dataset.DatasetCatalog;
import dev.freshet.runtime.LocalRun;
import dev.freshet.runtime.RunOptions;
import dev.freshet.runtime.RunSummary;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** A command that runs the learning job in this process, in a run directory. */
abstract class LocalRunCommand extends BaseCommand {
  @Mixin private ConfigOptions configOptions = new ConfigOptions();
  @Mixin private LocalRunOptions runOptions = new LocalRunOptions();

  @Option(
      names = "--out",
      paramLabel = "DIR",
      description = "The run directory (default: runs/<policy>).")
  private Optional<Path> outputDirectory = Optional.empty();

  /** Adds this command's own options to {@code options}, and starts the run. */
  abstract LocalRun startRun(LearnerConfig config, RunOptions.Builder options);

  /** Returns the path that the steps are read from, which may be a dataset. */
  Optional<Path> getSourcePath() {
    return Optional.empty();
  }

  /** Returns the assignments of config keys that this command's own options imply. */
  List<String> getAssignments() {
    return List.of();
  }

  /** Returns whether this process will run the environment of {@code config}. */
  boolean runsActors(LearnerConfig config) {
    return config.general().actors().count() > 0;
  }

  @Override
  final void run() throws InterruptedException {
    try (EnvironmentPool pool = new EnvironmentPool()) {
      LearnerConfig config =
          configOptions.readConfig(
              getAssignments(),
              new DatasetCatalog(pool, getSourcePath(), runOptions.getEncoding()));
      if (!runsActors(config)) {
        // Another process may need the environment's hardware.
        pool.close();
      }
      runToCompletion(config, pool);
    }
  }

  private void runToCompletion(LearnerConfig config, EnvironmentPool pool)
      throws InterruptedException {
    RunSummary summary;
    Path policyFile;
    try (ProgressPrinter printer = new ProgressPrinter(getErrorWriter());
        LocalRun run = startRun(config, createOptions(config, printer).environments(pool));
        SignalHandler _ = SignalHandler.cancelOnSignal(run::cancel, printer)) {
      stdinWatcher.setStopAction(run::cancel);
      summary = run.awaitCompletion();
      policyFile = run.getPolicyFile();
    }
    printResult(
        summary.toJson(),
        SummaryFormatter.formatSummary(summary) + System.lineSeparator() + "policy: " + policyFile);
  }

  private RunOptions.Builder createOptions(LearnerConfig config, ProgressPrinter printer) {
    RunOptions.Builder options =
        runOptions
            .createBuilder()
            // A command's reported time includes the JVM's startup.
            .startTime(Instant.now().minusMillis(ManagementFactory.getRuntimeMXBean().getUptime()))
            .listener(
                supervised
                    ? new EventPrinter(getOutputWriter(), printer, config.general().stop())
                    : new ConsoleRunListener(printer));
    outputDirectory.ifPresent(options::outputDirectory);

    return options;
  }
}
