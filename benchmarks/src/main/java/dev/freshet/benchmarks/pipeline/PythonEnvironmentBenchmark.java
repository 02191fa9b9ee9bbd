package dev.freshet.benchmarks.pipeline;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.TrainingProcess;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.wire.Progress;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** Compares PPO's steps per second through Python environments with Stable-Baselines3's. */
public final class PythonEnvironmentBenchmark {
  private static final Duration MEASUREMENT_DURATION = Duration.ofSeconds(12);
  private static final int WARM_UP_UPDATES = 2;
  private static final String BASELINE_SCRIPT = "benchmarks/baselines/ppo_baseline.py";
  private static final String SERIAL = "1 thread";
  private static final String PARALLEL = "2 threads, parallel environments";
  private static final String UNIT = "steps/s";

  /** {@code pythonEnvironment} names the Python installation that both sides use. */
  private record Task(
      String title,
      String env,
      int envCount,
      String pythonEnvironment,
      String example,
      List<String> overrides) {}

  private PythonEnvironmentBenchmark() {}

  public static void runLunarLander(BenchmarkContext context) throws Exception {
    compareStepRates(
        context,
        new Task("LunarLander", "LunarLander-v3", 16, "sb3", "lunar-lander-ppo", List.of()));
  }

  public static void runAtari(BenchmarkContext context) throws Exception {
    JsonNode game =
        context
            .runProcess(context.buildScriptCommand("atari", BASELINE_SCRIPT, "--find-game"))
            .json();
    String env = game.get("env").asText();
    compareStepRates(
        context,
        new Task(
            env.contains("Pong") ? "Pong" : "Tetris (stand-in for Pong)",
            env,
            8,
            "atari",
            "pong-ppo",
            List.of("action={discrete: " + game.get("action_count").asInt() + "}")));
  }

  private static void compareStepRates(BenchmarkContext context, Task task) throws Exception {
    String subject = task.title() + ", Freshet";
    String baseline = task.title() + ", Stable-Baselines3";
    context
        .results()
        .recordValue(subject, SERIAL, UNIT, measureFreshet(context, task, 1))
        .recordValue(baseline, SERIAL, UNIT, measureBaseline(context, task, 1, "dummy"))
        .recordValue(baseline, "2 threads", UNIT, measureBaseline(context, task, 2, "dummy"))
        .recordValue(subject, PARALLEL, UNIT, measureFreshet(context, task, 2))
        .recordValue(baseline, PARALLEL, UNIT, measureBaseline(context, task, 2, "subprocess"));
    double ratio =
        context.results().findBestMedian(subject, UNIT)
            / context.results().findBestMedian(baseline, UNIT);
    context.results().recordValue(subject, "Ratio of the best rates", "", ratio);
  }

  private static double measureFreshet(BenchmarkContext context, Task task, int threadCount)
      throws IOException, InterruptedException {
    List<String> overrides =
        new ArrayList<>(
            List.of(
                "policy=bench",
                "env=" + task.env(),
                "device=cpu",
                "evaluation=none",
                "threads=" + threadCount,
                "actors.count=" + threadCount,
                "actors.envs=" + task.envCount() / threadCount));
    overrides.addAll(task.overrides());
    LearnerConfig config =
        LearnerConfig.parse(
            Files.readString(context.projectRoot().resolve("examples/" + task.example() + ".yaml")),
            overrides.toArray(String[]::new));
    try (TrainingProcess run =
        new TrainingProcess(context, "", config.yaml(), task.pythonEnvironment())) {
      // An update takes seconds, so the interval starts and ends with one.
      Progress start = run.awaitProgress(progress -> progress.getUpdates() >= WARM_UP_UPDATES);
      long deadline = start.getTime() + MEASUREMENT_DURATION.toMillis();
      long updateCount = run.awaitProgress(progress -> progress.getTime() >= deadline).getUpdates();
      Progress end = run.awaitProgress(progress -> progress.getUpdates() > updateCount);
      long stepCount =
          (end.getUpdates() - start.getUpdates()) * config.algorithm().common().batchSize();
      return 1000.0 * (double) stepCount / (double) (end.getTime() - start.getTime());
    }
  }

  private static double measureBaseline(
      BenchmarkContext context, Task task, int threadCount, String vectorType)
      throws IOException, InterruptedException {
    ProcessBuilder command =
        context.buildScriptCommand(
            task.pythonEnvironment(),
            BASELINE_SCRIPT,
            task.env(),
            "--threads=" + threadCount,
            "--vector=" + vectorType,
            "--seconds=" + MEASUREMENT_DURATION.toSeconds());
    return context.runProcess(command).json().get("steps_per_second").asDouble();
  }
}
