package dev.freshet.benchmarks.experiments;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.InterleavedTrials;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.DoubleSummaryStatistics;
import java.util.List;

/** Measures each example's time from command start to exit, and the return of its saved policy. */
public final class TimeToSolveBenchmark {
  private static final int SEED_COUNT = 5;

  private TimeToSolveBenchmark() {}

  public static void run(BenchmarkContext context) throws Exception {
    recordSeeds(
        context, createTrialsWithBaselineSettings(context, "cartpole-dqn", "CartPole-v1", "sb3"));
    recordSeeds(
        context, createTrialsWithBaselineSettings(context, "pendulum-sac", "Pendulum-v1", "jax"));
  }

  public static void runOtherTasks(BenchmarkContext context) throws Exception {
    recordSeeds(context, createTrials(context, "acrobot-dqn", "Acrobot-v1"));
    recordSeeds(context, createTrialsWithBaseline(context, "cartpole-ppo", "CartPole-v1", "sb3"));
    recordSeeds(context, createTrials(context, "cartpole-impala", "CartPole-v1"));
    recordSeeds(context, createTrials(context, "acrobot-ppo", "Acrobot-v1"));
    recordSeeds(context, createTrials(context, "pendulum-ppo", "Pendulum-v1"));
    for (String example : List.of("memory-impala", "memory-r2d2")) {
      for (String lstmSize : List.of("32", "none")) {
        List<Double> returns = new ArrayList<>();
        for (int seed = 0; seed < 3; seed++) {
          Path outputDirectory = context.createTempDirectory();
          context.runFreshetJson(
              "train",
              "examples/" + example + ".yaml",
              "--seed",
              seed,
              "--out",
              outputDirectory,
              "--set",
              "algorithm.network.memory=" + lstmSize);
          returns.add(
              context
                  .runFreshetJson(
                      "evaluate", outputDirectory, "--env", "MemoryChain-v0", "--episodes", 1000)
                  .get("mean_return")
                  .asDouble());
        }
        returns.forEach(meanReturn ->
            context
                .results()
                .recordValue(
                    example + " with memory " + lstmSize, "Greedy return", "", meanReturn));
      }
    }
  }

  private static InterleavedTrials createTrials(
      BenchmarkContext context, String example, String env) {
    return new InterleavedTrials()
        .addSeededMeasurement(
            example,
            seed -> measureFreshet(context, example, "examples/" + example + ".yaml", env, seed));
  }

  /** Measures the baseline with one thread and with two. */
  private static InterleavedTrials createTrialsWithBaseline(
      BenchmarkContext context, String example, String env, String baseline) {
    InterleavedTrials trials = createTrials(context, example, env);
    for (int threads : List.of(1, 2)) {
      String subject = example + " in " + baseline + ", threads: " + threads;
      trials.addSeededMeasurement(
          subject,
          seed ->
              recordOutcome(
                  context,
                  subject,
                  context.runProcess(
                      context.buildBaselineCommand(
                          baseline, threads, "solve", example, "--seed", seed))));
    }
    return trials;
  }

  private static InterleavedTrials createTrialsWithBaselineSettings(
      BenchmarkContext context, String example, String env, String baseline) {
    String subject = example + " with the peer's settings";
    return createTrialsWithBaseline(context, example, env, baseline)
        .addSeededMeasurement(
            subject,
            seed ->
                measureFreshet(
                    context, subject, "benchmarks/baselines/" + example + ".yaml", env, seed));
  }

  private static void recordSeeds(BenchmarkContext context, InterleavedTrials trials)
      throws Exception {
    trials.recordRounds(context, "Time", "s", SEED_COUNT);
  }

  private static double measureFreshet(
      BenchmarkContext context, String subject, String config, String env, int seed)
      throws IOException, InterruptedException {
    String outputDirectory = context.createTempDirectory().toString();
    DoubleSummaryStatistics resident = new DoubleSummaryStatistics();
    BenchmarkContext.ProcessResult trained =
        context.runProcess(
            context.buildTrainCommand(config, seed, outputDirectory),
            process -> resident.accept(BenchmarkContext.readMemoryMegabytes(process, "VmHWM")));
    double seconds = recordOutcome(context, subject, trained);
    context
        .results()
        .recordValue(
            subject,
            "Greedy return",
            "",
            context
                .runFreshetJson("evaluate", outputDirectory, "--env", env)
                .get("mean_return")
                .asDouble())
        .recordValue(subject, "Peak resident", "MB", resident.getMax());
    return seconds;
  }

  /** Records whether and in how many steps the task was solved, and returns the run's seconds. */
  private static double recordOutcome(
      BenchmarkContext context, String subject, BenchmarkContext.ProcessResult result) {
    context
        .results()
        .recordValue(subject, "Solved", "", result.json().get("solved").asBoolean() ? 1 : 0)
        .recordValue(subject, "Steps", "", result.json().get("env_steps").asDouble());
    return result.seconds();
  }
}
