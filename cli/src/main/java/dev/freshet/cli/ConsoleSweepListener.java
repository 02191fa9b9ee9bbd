package dev.freshet.cli;

import dev.freshet.runtime.RunProgress;
import dev.freshet.schemas.wire.Mode;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Prints a sweep's events, with one status line for all its trials. */
public final class ConsoleSweepListener extends ConsoleRunListener {
  /** A failed trial reports nothing more, and after this time no longer counts as running. */
  private static final long REPORT_TIMEOUT_MILLIS = 10_000;

  private final ProgressPrinter printer;
  private final int trialCount;
  private final Map<String, RunProgress> latestProgress = new HashMap<>();

  public ConsoleSweepListener(ProgressPrinter printer, int trialCount) {
    super(printer);
    this.printer = printer;
    this.trialCount = trialCount;
  }

  @Override
  public void onProgress(RunProgress progress) {
    latestProgress.put(progress.learner().getPolicy(), progress);
    List<RunProgress> running =
        latestProgress.values().stream()
            .filter(latest -> latest.learner().getMode() != Mode.ENDED)
            .filter(latest ->
                progress.learner().getTime() - latest.learner().getTime() < REPORT_TIMEOUT_MILLIS)
            .toList();
    printer.printStatus(
        String.format(
            Locale.ROOT,
            "running %d of %d trials  steps %,d  updates %,d (%,.0f/s)",
            running.size(),
            trialCount,
            latestProgress.values().stream().mapToLong(RunProgress::getEnvSteps).sum(),
            latestProgress.values().stream().mapToLong(RunProgress::getUpdates).sum(),
            running.stream().mapToDouble(latest -> latest.rates().updatesPerSecond()).sum()));
  }

  @Override
  public void onLearnerFinished(RunProgress progress) {
    latestProgress.put(progress.learner().getPolicy(), progress);
  }
}
