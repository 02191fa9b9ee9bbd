package dev.freshet.benchmarks.harness;

import java.io.IOException;
import java.time.Duration;

/**
 * A baseline or a bare learner in its own process. The process prints {@code ready}. It then reads
 * one duration in seconds per line, trains for that long, and prints its updates per second.
 */
public final class SubprocessContender implements Contender {
  private final ProcessBuilder command;
  private final Process process;
  private final double warmUpFraction;

  /**
   * Starts {@code command} without waiting for it.
   *
   * @param warmUpFraction the fraction of a Flink job's warm-up that this process requires
   */
  public SubprocessContender(ProcessBuilder command, double warmUpFraction) throws IOException {
    this.command = command;
    this.warmUpFraction = warmUpFraction;
    process = command.start();
  }

  @Override
  public void awaitReady() throws IOException {
    while (!readLine().equals("ready")) {
      // Skips what libraries print while they load.
    }
  }

  @Override
  public void warmUp(Duration duration) throws IOException {
    measureUpdateRate(Duration.ofMillis(Math.round(warmUpFraction * (double) duration.toMillis())));
  }

  @Override
  public double measureUpdateRate(Duration duration) throws IOException {
    process.outputWriter().append((double) duration.toMillis() / 1000 + "\n").flush();
    return Double.parseDouble(readLine());
  }

  private String readLine() throws IOException {
    String line = process.inputReader().readLine();
    if (line == null) {
      throw new IOException(
          command.command().getFirst() + " exited early; see " + command.redirectError().file());
    }
    return line;
  }

  @Override
  public void stop() throws InterruptedException {
    process.destroyForcibly().waitFor();
  }
}
