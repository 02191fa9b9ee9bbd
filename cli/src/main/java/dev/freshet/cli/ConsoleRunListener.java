package dev.freshet.cli;

import dev.freshet.runtime.RunListener;
import dev.freshet.runtime.RunProgress;
import dev.freshet.runtime.storage.RunDirectory;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;

/** Prints a run's events, and directs this process's log to the run directory. */
public sealed class ConsoleRunListener implements RunListener permits ConsoleSweepListener {
  private static final long METRICS_INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(10);

  private final ProgressPrinter printer;
  private final LongConsumer validationCounter;
  private long lastMetricsNanos = System.nanoTime();
  private long lastMetricsUpdates;

  public ConsoleRunListener(ProgressPrinter printer) {
    this.printer = printer;
    validationCounter = printer.createStepCounter("checking");
  }

  @Override
  public void onStepsValidated(long stepCount) {
    validationCounter.accept(stepCount);
  }

  @Override
  public void onLockAcquired(RunDirectory directory) {
    LoggingSetup.logToRunDirectory(directory, printer);
  }

  @Override
  public void onDashboardStarted(String url) {
    printer.printMessage("the dashboard is at " + url);
    lastMetricsNanos = System.nanoTime();
  }

  @Override
  public void onMessage(String message) {
    printer.printMessage(message);
  }

  @Override
  public void onWarning(String warning) {
    printer.printWarning(warning);
  }

  @Override
  public void onProgress(RunProgress progress) {
    if (System.nanoTime() - lastMetricsNanos >= METRICS_INTERVAL_NANOS) {
      printMetrics(progress);
    }
    printer.printStatus(ProgressFormatter.formatStatus(progress));
  }

  @Override
  public void onLearnerFinished(RunProgress progress) {
    // The previous line may have the same update count, but an ETA above 0.
    lastMetricsUpdates = 0;
    printMetrics(progress);
  }

  /** Prints nothing unless this process has made an update since the previous line. */
  private void printMetrics(RunProgress progress) {
    lastMetricsNanos = System.nanoTime();
    if (progress.getUpdates() != lastMetricsUpdates && progress.learner().getUpdateMillis() != 0) {
      lastMetricsUpdates = progress.getUpdates();
      printer.printMessage(ProgressFormatter.formatMetrics(progress));
    }
  }
}
