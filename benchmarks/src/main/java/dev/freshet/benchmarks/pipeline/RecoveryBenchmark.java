package dev.freshet.benchmarks.pipeline;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.TrainingProcess;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.schemas.wire.Verb;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * Measures command latency, checkpoint overhead and restore time, with a million SAC steps in the
 * replay buffer and a backlog in Kafka.
 */
public final class RecoveryBenchmark {
  private static final int BUFFER_STEPS = 1_000_000;
  private static final int PAUSE_COUNT = 10;
  private static final int PAIR_COUNT = 15;
  private static final Duration DEFAULT_INTERVAL =
      Workload.SAC.createConfig().general().checkpointInterval();

  private RecoveryBenchmark() {}

  public static TrainingProcess startWithFullBuffer(
      BenchmarkContext context, String checkpointInterval)
      throws IOException, InterruptedException {
    TrainingProcess run =
        new TrainingProcess(
            context,
            Workload.SAC,
            "replay.capacity=" + BUFFER_STEPS,
            "replay.min_size=" + BUFFER_STEPS,
            "replay.selector=prioritized",
            "checkpoints.interval=" + checkpointInterval);
    run.sendSteps(BUFFER_STEPS + 2_000_000);
    run.awaitProgress(progress -> progress.getUpdates() > 0);
    return run;
  }

  public static void run(BenchmarkContext context) throws IOException, InterruptedException {
    try (TrainingProcess run = startWithFullBuffer(context, "1000h")) {
      run.measureUpdateRate(Duration.ofSeconds(30));
      measureCheckpointOverhead(context, run);
      measurePauseLatency(context, run);
      for (int i = 0; i < 3; i++) {
        measureRecoveryTime(context, run, BUFFER_STEPS);
        run.executeCommand(Verb.CHECKPOINT);
      }
    }
  }

  /** Kills {@code run}, and records the time until it has restored {@code replaySize} steps. */
  public static void measureRecoveryTime(
      BenchmarkContext context, TrainingProcess run, int replaySize)
      throws IOException, InterruptedException {
    long start = System.nanoTime();
    run.killAndResume(Duration.ZERO);
    run.awaitProgress(progress -> progress.getReplaySize() == replaySize);
    context
        .results()
        .recordValue(
            "After `kill -9`, from the command to the restored learner",
            "s",
            BenchmarkContext.secondsSince(start));
  }

  /**
   * Alternates intervals of the default length with and without a checkpoint, so that drift in
   * machine speed cancels.
   */
  private static void measureCheckpointOverhead(BenchmarkContext context, TrainingProcess run)
      throws InterruptedException {
    List<Double> overheads = new ArrayList<>();
    for (int pair = 0; pair < PAIR_COUNT; pair++) {
      double baselineRate = run.measureUpdateRate(DEFAULT_INTERVAL);
      double checkpointingRate =
          run.measureUpdateRate(DEFAULT_INTERVAL, () -> run.submitCommand(Verb.CHECKPOINT));
      overheads.add(100 * (1 - checkpointingRate / baselineRate));
    }
    context
        .results()
        .recordMeanPercent(
            "Updates that a checkpoint every " + DEFAULT_INTERVAL.toSeconds() + " s costs",
            overheads);
  }

  private static void measurePauseLatency(BenchmarkContext context, TrainingProcess run)
      throws IOException, InterruptedException {
    List<Double> librarySeconds = new ArrayList<>();
    List<Double> cliSeconds = new ArrayList<>();
    for (int i = 0; i < PAUSE_COUNT; i++) {
      // A paused learner drains the backlog without updating, so each iteration sends more steps.
      run.sendSteps(20_000);
      run.measureUpdateRate(Duration.ofSeconds(1));
      long start = System.nanoTime();
      if (i % 2 == 0) {
        run.executeCommand(Verb.PAUSE);
        librarySeconds.add(BenchmarkContext.secondsSince(start));
      } else {
        cliSeconds.add(
            context
                .runProcess(
                    context.buildFreshetCommand(
                        List.of(
                            "control",
                            "pause",
                            "--out",
                            run.getOutputDirectory().toString(),
                            "--json")))
                .seconds());
      }
      run.executeCommand(Verb.RESUME);
    }
    librarySeconds.forEach(seconds ->
        context
            .results()
            .recordValue("`pause`, from the library's call to its response", "s", seconds));
    cliSeconds.forEach(seconds ->
        context
            .results()
            .recordValue("`freshet control pause`, from the command to its exit", "s", seconds));
  }
}
