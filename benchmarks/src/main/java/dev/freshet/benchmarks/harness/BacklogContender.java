package dev.freshet.benchmarks.harness;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.wire.Progress;
import java.io.IOException;
import java.time.Duration;
import java.util.function.Predicate;

/**
 * A live job that trains on a backlog in Kafka. Each round sends a backlog that is sized from the
 * previous rate, and ends when the job is idle. The rate is measured between the first and the last
 * progress report that show pending work, so it never includes idle time.
 */
public final class BacklogContender implements Contender {
  /** The first and last updates of a backlog are outside the measured window. */
  private static final int UNMEASURED_UPDATES = 2;

  /** Two intervals between progress reports. */
  private static final double UNMEASURED_SECONDS = 0.5;

  private static final int MAX_ATTEMPTS = 12;

  /** The updates between two progress reports, and the time between those reports. */
  private record Window(long updateCount, double seconds) {}

  private final TrainingProcess run;
  private final StepSource steps;
  private final int storedStepCount;
  private final int minWarmUpUpdates;
  private final double stepsPerUpdate;
  private double estimatedRate = 1;

  /**
   * Starts {@code freshet train}, and sends it {@code replay.min_size} steps of {@code workload}.
   */
  public BacklogContender(BenchmarkContext context, LearnerConfig config, Workload workload)
      throws IOException, InterruptedException {
    steps = workload.openSteps(context.tempDirectory(), config.general().spaces());
    minWarmUpUpdates = workload.getMinWarmUpUpdates();
    storedStepCount = config.replay().minSize();
    stepsPerUpdate = config.algorithm().common().batchSize() / config.replay().samplesPerInsert();
    run = new TrainingProcess(context, "", config);
    run.sendSteps(steps, storedStepCount);
  }

  public TrainingProcess getTrainingProcess() {
    return run;
  }

  @Override
  public void awaitReady() throws InterruptedException {
    Progress progress = run.awaitProgress(run::hasReceivedAll);
    if (progress.getLedger().getAdmitted() != storedStepCount) {
      throw new IllegalStateException(
          "expected " + storedStepCount + " admitted steps, but found " + progress.getLedger());
    }
  }

  @Override
  public void warmUp(Duration duration) throws InterruptedException {
    // Short backlogs, because the rate rises while the JIT compiler works.
    long start = System.nanoTime();
    while (System.nanoTime() - start < duration.toNanos()
        || run.awaitProgress(_ -> true).getUpdates() < minWarmUpUpdates) {
      trainOnBacklog((double) duration.toMillis() / 1000 / 5);
    }
  }

  @Override
  public double measureUpdateRate(Duration duration) throws InterruptedException {
    double seconds = (double) duration.toMillis() / 1000;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      Window window = trainOnBacklog(seconds);
      if (window.updateCount() > 0 && window.seconds() >= seconds / 2) {
        return (double) window.updateCount() / window.seconds();
      }
    }
    throw new IllegalStateException(
        "%d backlogs in a row were exhausted in under %.2f s; the last was sized for %.0f updates/s"
            .formatted(MAX_ATTEMPTS, seconds / 2, estimatedRate));
  }

  private Window trainOnBacklog(double seconds) throws InterruptedException {
    double updateCount = estimatedRate * (seconds + UNMEASURED_SECONDS) + UNMEASURED_UPDATES;
    Progress initial = run.awaitProgress(_ -> true);
    run.sendSteps(steps, (int) Math.ceil(updateCount * stepsPerUpdate));
    long sentMillis = System.currentTimeMillis();
    Predicate<Progress> isIdle = report -> run.hasReceivedAll(report) && report.getOwed() == 0;
    Progress first =
        run.awaitProgress(report ->
            isIdle.test(report)
                || (report.getTime() >= sentMillis && report.getUpdates() > initial.getUpdates()));
    Progress last = first;
    Progress latest = first;
    while (!isIdle.test(latest)) {
      // A report between two updates is at an update's end only if the count has changed.
      last = latest.getUpdates() > last.getUpdates() ? latest : last;
      long previousMillis = latest.getTime();
      latest = run.awaitProgress(report -> report.getTime() > previousMillis);
    }
    if (latest.getSkipped() > 0) {
      throw new IllegalStateException(
          latest.getSkipped() + " updates were skipped as not finite; expected none");
    }
    Window window =
        new Window(
            last.getUpdates() - first.getUpdates(),
            (double) (last.getTime() - first.getTime()) / 1000);
    estimatedRate =
        window.updateCount() > 0
            ? (double) window.updateCount() / window.seconds()
            // The backlog was too short for two reports, so this is a lower bound.
            : updateCount * 1000 / (double) Math.max(100, latest.getTime() - sentMillis);
    return window;
  }

  @Override
  public void stop() throws InterruptedException {
    run.close();
  }
}
