package dev.freshet.benchmarks.learner;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.TrainingProcess;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.benchmarks.pipeline.RecoveryBenchmark;
import java.io.IOException;
import java.time.Duration;

/** Tracks the resident memory of a training process over time. */
public final class MemoryGrowthBenchmark {
  private MemoryGrowthBenchmark() {}

  public static void run(BenchmarkContext context) throws IOException, InterruptedException {
    try (TrainingProcess run =
        new TrainingProcess(
            context, Workload.DQN64, "replay.capacity=5000", "replay.selector=prioritized")) {
      run.sendSteps(48_000_000);
      reportMemoryEachMinute(context, run, "dqn64", 10);
    }
  }

  public static void runEndurance(BenchmarkContext context)
      throws IOException, InterruptedException {
    try (TrainingProcess run = RecoveryBenchmark.startWithFullBuffer(context, "10s")) {
      reportMemoryEachMinute(context, run, "sac with a million steps", 20);
    }
  }

  private static void reportMemoryEachMinute(
      BenchmarkContext context, TrainingProcess run, String name, int minutes)
      throws InterruptedException {
    for (int minute = 1; minute <= minutes; minute++) {
      run.measureUpdateRate(Duration.ofMinutes(1));
      context
          .results()
          .recordValue(name + ", each minute", "Resident", "MB", run.getResidentMegabytes());
    }
  }
}
