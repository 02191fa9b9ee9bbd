package dev.freshet.benchmarks.harness;

import java.io.IOException;
import java.time.Duration;

/**
 * Suspends a job between its turns. An idle job still polls its broker and takes checkpoints, which
 * would slow every other contender that uses all cores.
 */
public record SuspendedContender(Contender delegate, TrainingProcess run) implements Contender {
  @Override
  public void awaitReady() throws IOException, InterruptedException {
    // The command may still be starting, and a suspension would expire its one-time Kafka requests.
    delegate.awaitReady();
  }

  @Override
  public void warmUp(Duration duration) throws IOException, InterruptedException {
    delegate.warmUp(duration);
    run.suspend();
  }

  @Override
  public double measureUpdateRate(Duration duration) throws IOException, InterruptedException {
    run.resume();
    double rate = delegate.measureUpdateRate(duration);
    run.suspend();
    return rate;
  }

  @Override
  public void stop() throws InterruptedException {
    delegate.stop();
  }
}
