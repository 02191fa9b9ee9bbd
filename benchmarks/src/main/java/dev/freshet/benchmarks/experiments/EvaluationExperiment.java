package dev.freshet.benchmarks.experiments;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.InterleavedTrials;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.stream.Stream;

/** Measures whether a solved run's policy meets its target, and what evaluation costs. */
public final class EvaluationExperiment {
  private static final int SEED_COUNT = 10;
  private static final int COST_ROUNDS = 3;
  private static final double CLOCK_TICKS_PER_SECOND = 100;

  private EvaluationExperiment() {}

  /** Trains to the target, and tests each solved policy on Gymnasium's own environment. */
  public static void checkSolvedPolicies(BenchmarkContext context, String example, String env)
      throws Exception {
    for (String directory : List.of("examples", "benchmarks/baselines")) {
      String subject = example + (directory.equals("examples") ? "" : " with the peer's settings");
      int solvedCount = 0;
      for (int seed = 0; seed < SEED_COUNT; seed++) {
        solvedCount +=
            checkRun(context, subject, directory + "/" + example + ".yaml", env, seed) ? 1 : 0;
      }
      context.results().recordValue(subject, "Solved, of " + SEED_COUNT, "", solvedCount);
    }
  }

  private static boolean checkRun(
      BenchmarkContext context, String subject, String config, String env, int seed)
      throws Exception {
    String outputDirectory = context.createTempDirectory().toString();
    DoubleSummaryStatistics evaluatorSeconds = new DoubleSummaryStatistics();
    BenchmarkContext.ProcessResult run =
        context.runProcess(
            context.buildTrainCommand(config, seed, outputDirectory),
            process -> evaluatorSeconds.accept(readEvaluatorCpuSeconds(process)));
    context
        .results()
        .recordValue(subject, "Time", "s", run.seconds())
        .recordValue(
            subject,
            "Evaluator's CPU time",
            "% of wall time",
            100 * evaluatorSeconds.getMax() / run.seconds());
    if (!run.json().get("solved").asBoolean()) {
      return false;
    }
    // With any argument, Gymnasium runs the environment instead of the built-in one.
    JsonNode test =
        context.runFreshetJson(
            "evaluate",
            outputDirectory,
            "--env",
            env,
            "--env-args",
            "{\"disable_env_checker\": true}",
            "--episodes",
            100,
            "--seed",
            1000 + seed);
    context
        .results()
        .recordValue(subject, "Return on Gymnasium", "", test.get("mean_return").asDouble());
    return true;
  }

  /** Returns 0 unless the process has an evaluator thread now. */
  private static double readEvaluatorCpuSeconds(Process process) {
    try (Stream<Path> threads = Files.list(Path.of("/proc/" + process.pid() + "/task"))) {
      for (Path thread : threads.toList()) {
        String[] fields = Files.readString(thread.resolve("stat")).split(" ", -1);
        if (fields[1].equals("(evaluator)")) {
          return (double) (Long.parseLong(fields[13]) + Long.parseLong(fields[14]))
              / CLOCK_TICKS_PER_SECOND;
        }
      }
    } catch (IOException | UncheckedIOException e) {
      // A thread or the process has just ended.
    }
    return 0;
  }

  /** Times a fixed number of steps with and without evaluation. */
  public static void measureCost(BenchmarkContext context) throws Exception {
    InterleavedTrials trials = new InterleavedTrials();
    addCostTrials(context, trials, "cartpole-dqn", 30_000);
    addCostTrials(context, trials, "cartpole-ppo", 50_000);
    addCostTrials(context, trials, "pendulum-sac", 4_000);
    trials.recordRounds(context, "Time", "s", COST_ROUNDS);
  }

  private static void addCostTrials(
      BenchmarkContext context, InterleavedTrials trials, String example, int steps) {
    for (String episodes : List.of("10", "none")) {
      trials.addSeededMeasurement(
          example + ", evaluation: " + episodes,
          seed ->
              context
                  .runProcess(
                      context.buildTrainCommand(
                          "examples/" + example + ".yaml",
                          seed,
                          context.createTempDirectory().toString(),
                          "--set=stop={env_steps: " + steps + "}",
                          "--set=evaluation=" + episodes))
                  .seconds());
    }
  }
}
