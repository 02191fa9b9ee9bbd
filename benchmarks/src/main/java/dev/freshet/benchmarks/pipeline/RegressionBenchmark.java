package dev.freshet.benchmarks.pipeline;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.TrainingProcess;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.schemas.wire.Verb;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * Compares {@code freshet train} with that of another checkout, which {@code FRESHET_BASELINE}
 * names. The two take turns in short rounds, with default checkpoints and a full replay buffer.
 */
public final class RegressionBenchmark {
  private static final int WARM_UP_ROUNDS = 4;
  private static final int ROUND_COUNT = 20;
  private static final int REPLAY_STEPS = 100_000;
  private static final int INGEST_STEPS = 1_000_000;

  private interface Measurement {
    double measureRate(TrainingProcess run) throws InterruptedException;
  }

  private RegressionBenchmark() {}

  public static void run(BenchmarkContext context) throws Exception {
    String baselineRoot = System.getenv("FRESHET_BASELINE");
    if (baselineRoot == null) {
      System.out.println("skipped, because FRESHET_BASELINE is not set");
      return;
    }
    BenchmarkContext baseline =
        new BenchmarkContext(
            Path.of(baselineRoot),
            context.pythonEnvironments(),
            context.tempDirectory(),
            context.options(),
            context.results());
    for (Workload workload : List.of(Workload.DQN64, Workload.SAC)) {
      // 1,000 updates for each step, so that a few steps keep the learner busy for a round.
      String replay =
          "replay: {min_size: %d, samples_per_insert: %d}"
              .formatted(
                  REPLAY_STEPS, 1000 * workload.createConfig().algorithm().common().batchSize());
      compareRates(
          workload.getDisplayName() + " updates",
          context,
          baseline,
          workload.toYaml() + replay,
          RegressionBenchmark::measureUpdateRate);
    }
    compareRates(
        "ingested steps",
        context,
        baseline,
        Workload.SAC.toYaml() + "replay: {samples_per_insert: 0}",
        RegressionBenchmark::measureIngestRate);
  }

  private static void compareRates(
      String label,
      BenchmarkContext context,
      BenchmarkContext baseline,
      String yaml,
      Measurement measurement)
      throws Exception {
    try (TrainingProcess current = new TrainingProcess(context, "", yaml);
        TrainingProcess previous = new TrainingProcess(baseline, "", yaml)) {
      List<TrainingProcess> runs = List.of(current, previous);
      for (TrainingProcess run : runs) {
        run.sendSteps(REPLAY_STEPS);
        run.awaitAllSent();
      }
      List<Double> percentages = new ArrayList<>();

      for (int round = 0; round < WARM_UP_ROUNDS + ROUND_COUNT; round++) {
        double[] rates = new double[2];
        // The order alternates, so that neither side always follows the other.
        for (int index : List.of(round % 2, 1 - round % 2)) {
          rates[index] = measurement.measureRate(runs.get(index));
        }
        if (round >= WARM_UP_ROUNDS) {
          percentages.add(100 * rates[0] / rates[1]);
          context.results().recordValue(label, "1/s", rates[0]);
        }
      }
      context.results().recordMeanPercent(label + ", against the baseline's", percentages);
    }
  }

  private static double measureUpdateRate(TrainingProcess run) throws InterruptedException {
    run.executeCommand(Verb.RESUME);
    run.sendSteps(128, Integer.MAX_VALUE);
    long updatesBefore = run.awaitProgress(_ -> true).getUpdates();
    run.awaitProgress(progress -> progress.getUpdates() > updatesBefore);
    double rate = run.measureUpdateRate(Duration.ofMillis(1500));
    run.executeCommand(Verb.PAUSE);
    return rate;
  }

  /** Includes the broker's writes, but not the time to generate the steps. */
  private static double measureIngestRate(TrainingProcess run) throws InterruptedException {
    Runnable sendSteps = run.prepareSteps(INGEST_STEPS);
    long start = System.nanoTime();
    sendSteps.run();
    run.awaitAllSent();
    return INGEST_STEPS / BenchmarkContext.secondsSince(start);
  }
}
