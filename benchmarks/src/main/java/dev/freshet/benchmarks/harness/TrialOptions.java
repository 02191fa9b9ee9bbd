package dev.freshet.benchmarks.harness;

import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import picocli.CommandLine.Option;

/**
 * The command-line options of {@code updates}, {@code bare}, {@code loop}, {@code ingest} and JMH.
 */
public final class TrialOptions {
  private static final double DEFAULT_ROUND_SECONDS = 2.5;

  @Option(names = "--rounds", description = "The number of rounds (${DEFAULT-VALUE}).")
  private int roundCount = 3;

  @Option(names = "--seconds", description = "Each side's time in a round (${DEFAULT-VALUE}).")
  private double roundSeconds = DEFAULT_ROUND_SECONDS;

  @Option(names = "--warm-up", description = "A job's warm-up, in seconds (${DEFAULT-VALUE}).")
  private double warmUpSeconds = 30;

  @Option(names = "--threads", split = ",", description = "The thread counts (1,2).")
  private int[] threadCounts = {1, 2};

  public int getRoundCount() {
    return roundCount;
  }

  public Duration getRoundDuration() {
    return Duration.ofMillis(Math.round(1000 * roundSeconds));
  }

  /** Returns the ratio of {@code --seconds} to its default, for scaling a fixed amount of work. */
  public double getDurationScale() {
    return roundSeconds / DEFAULT_ROUND_SECONDS;
  }

  public Duration getWarmUpDuration() {
    return Duration.ofMillis(Math.round(1000 * warmUpSeconds));
  }

  public List<Integer> getThreadCounts() {
    return Arrays.stream(threadCounts).boxed().toList();
  }
}
