package dev.freshet.benchmarks.harness;

import java.io.IOException;
import java.time.Duration;

/** One side of a comparison: a process that trains on request, and is otherwise idle. */
public interface Contender {
  /** Blocks until the process has started and stored its steps. */
  void awaitReady() throws IOException, InterruptedException;

  /** Trains without measuring. {@code duration} is the warm-up that a Flink job requires. */
  void warmUp(Duration duration) throws IOException, InterruptedException;

  /** Trains for about {@code duration}, and returns the updates per second. */
  double measureUpdateRate(Duration duration) throws IOException, InterruptedException;

  void stop() throws InterruptedException;
}
