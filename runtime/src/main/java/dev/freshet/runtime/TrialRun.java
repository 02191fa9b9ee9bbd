package dev.freshet.runtime;

import dev.freshet.client.FailureException;
import dev.freshet.client.Topics;
import dev.freshet.runtime.embedded.MiniClusterJob;
import dev.freshet.runtime.monitor.RunReportWriter;
import dev.freshet.runtime.storage.LockedRunDirectory;
import java.io.IOException;
import java.util.Optional;

/** One round of one trial, on the job of its sweep. */
final class TrialRun implements AutoCloseable {
  private final RunContext context;
  private final JobDriver driver;
  private final RunReportWriter reporter;

  /** With an {@code offlinePlan}, this must be called before the job is submitted. */
  TrialRun(
      RunContext context,
      LockedRunDirectory directory,
      Topics topics,
      Optional<OfflinePlan> offlinePlan)
      throws IOException {
    this.context = context;
    driver =
        offlinePlan.isPresent()
            ? new OfflineDriver(context, directory, topics, offlinePlan.get())
            : new TrainingDriver(context, directory, topics);
    try {
      reporter = new RunReportWriter(directory, topics, context.getPolicy(), /* isTrial= */ true);
    } catch (IOException | RuntimeException e) {
      driver.close();
      throw e;
    }
  }

  /**
   * Blocks until the trial has ended, and writes its results and report.
   *
   * @throws FailureException if it ended early, so that its results are not comparable
   */
  RunSummary driveToCompletion(MiniClusterJob job) throws IOException, InterruptedException {
    RunSummary summary = driver.driveToCompletion(job);
    reporter.writeReport();
    if (summary.type() == RunSummary.Type.ONLINE
        && !context.isStopConditionMet(summary.progress())) {
      throw new FailureException(
          "it was stopped after "
              + summary.getEnvSteps()
              + " steps, before its stop condition held");
    }
    return summary;
  }

  @Override
  public void close() throws IOException, InterruptedException {
    try (reporter) {
      driver.close();
    }
  }
}
