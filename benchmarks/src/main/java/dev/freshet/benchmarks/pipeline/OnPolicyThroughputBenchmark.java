package dev.freshet.benchmarks.pipeline;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.InterleavedTrials;
import dev.freshet.benchmarks.harness.TrainingProcess;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.wire.Progress;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.TreeMap;

/**
 * Measures the steps per second that PPO and IMPALA train on with built-in actors, and their
 * behavior without flow control.
 */
public final class OnPolicyThroughputBenchmark {
  private static final int ROUND_COUNT = 3;
  private static final Duration MEASUREMENT_DURATION = Duration.ofSeconds(10);
  private static final String CARTPOLE =
      "policy: bench\nenv: CartPole-v1\nobservation: {shape: [4]}\naction: {discrete: 2}\nactors: {envs: 8}";

  /** {@code baselines/sb3_baseline.py} defines the same configurations under the same names. */
  private static final Map<String, String> PPO_CONFIGS =
      new TreeMap<>(
          Map.of(
              "ppo-default", "{name: ppo}",
              "ppo-zoo",
                  "{name: ppo, batch_size: 256, minibatch_size: 256, epochs: 20, gamma: 0.98, lambda: 0.8, learning_rate: 0.001}"));

  private OnPolicyThroughputBenchmark() {}

  private static LearnerConfig createConfig(String algorithm, String override) {
    return LearnerConfig.parse(
        CARTPOLE, "algorithm=" + algorithm, "algorithm.network.hidden=[64, 64]", override);
  }

  private static double measureStepRate(BenchmarkContext context, String algorithm)
      throws IOException, InterruptedException {
    LearnerConfig config = createConfig(algorithm, "seed=0");
    try (TrainingProcess run = new TrainingProcess(context, "", config)) {
      run.measureUpdateRate(MEASUREMENT_DURATION);
      return run.measureUpdateRate(MEASUREMENT_DURATION) * config.algorithm().common().batchSize();
    }
  }

  public static void run(BenchmarkContext context) throws Exception {
    InterleavedTrials trials =
        new InterleavedTrials()
            .addMeasurement("impala", () -> measureStepRate(context, "{name: impala}"));
    PPO_CONFIGS.forEach((name, algorithm) ->
        trials
            .addMeasurement(name, () -> measureStepRate(context, algorithm))
            .addMeasurement(
                name + " in sb3",
                () ->
                    context
                        .runProcess(
                            context.buildBaselineCommand(
                                "sb3",
                                1,
                                "rollout",
                                name,
                                "--seconds",
                                MEASUREMENT_DURATION.toSeconds()))
                        .json()
                        .get("steps_per_second")
                        .asDouble()));
    trials.recordRounds(context, "Learned", "steps/s", ROUND_COUNT);
  }

  /** Reports memory use and expired steps with {@code actors.pace=free}. */
  public static void runWithoutFlowControl(BenchmarkContext context)
      throws IOException, InterruptedException {
    LearnerConfig config =
        LearnerConfig.parse(
            createConfig("{name: ppo}", "actors.pace=free").yaml(), "staleness.max_age=1");
    try (TrainingProcess run = new TrainingProcess(context, "", config)) {
      for (int seconds = 20; seconds <= 120; seconds += 20) {
        long elapsedMillis = seconds * 1000L;
        Progress progress =
            run.awaitProgress(now -> now.getTime() - now.getStarted() >= elapsedMillis);
        long learned = progress.getUpdates() * config.algorithm().common().batchSize();
        String subject = "After " + seconds + " s";
        context
            .results()
            .recordValue(subject, "Resident", "MB", run.getResidentMegabytes())
            .recordValue(subject, "Received", "steps", (double) progress.getLedger().getReceived())
            .recordValue(subject, "Learned", "steps", (double) learned)
            .recordValue(subject, "Expired", "steps", (double) progress.getExpired())
            .recordValue(subject, "Queued", "steps", (double) progress.getReplaySize());
      }
    }
  }
}
