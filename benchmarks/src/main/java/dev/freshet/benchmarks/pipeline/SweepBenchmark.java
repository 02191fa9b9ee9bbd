package dev.freshet.benchmarks.pipeline;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.BenchmarkContext.ProcessResult;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;

/** Times a sweep of eight trials, from the command to its exit, against Stable-Baselines3. */
public final class SweepBenchmark {
  private static final String LEARNING_RATES = "1e-4,3e-4,1e-3,3e-3";
  private static final String SEEDS = "0,1";

  /**
   * A config with the hyperparameters of {@code baselines/sweep_baseline.py}.
   *
   * @param stepCount the environment steps of each trial
   */
  public record Task(String algorithm, int stepCount, String yaml) {}

  public static final List<Task> TASKS =
      List.of(
          new Task(
              "ppo",
              51_200,
              """
              env: CartPole-v1
              algorithm:
                name: ppo
                normalize_rewards: false
                network: {hidden: [64, 64], activation: tanh, orthogonal_init: true}
              actors: {envs: 8}
              """),
          new Task(
              "dqn",
              30_000,
              """
              env: CartPole-v1
              algorithm:
                name: dqn
                batch_size: 32
                loss: huber
                double: false
                max_grad_norm: 10
                target_update_interval: 2500
                epsilon: {end: 0.05, updates: 750}
                network: {hidden: [64, 64]}
              replay: {capacity: 1000000, min_size: 100, samples_per_insert: 8}
              """),
          new Task(
              "sac",
              1_500,
              """
              env: Pendulum-v1
              algorithm: {name: sac}
              replay: {capacity: 1000000, min_size: 100, samples_per_insert: 256}
              """));

  private SweepBenchmark() {}

  public static void run(BenchmarkContext context, Task task)
      throws IOException, InterruptedException {
    Path config =
        Files.writeString(
            context.createTempDirectory().resolve("config.yaml"), "policy: bench\n" + task.yaml());
    String subject = task.algorithm().toUpperCase(Locale.ROOT) + ", Freshet";
    String baseline = task.algorithm().toUpperCase(Locale.ROOT) + ", Stable-Baselines3";
    for (int round = 0; round < context.options().getRoundCount(); round++) {
      ProcessResult freshet =
          context.runProcess(
              context.buildFreshetCommand(
                  List.of(
                      "sweep",
                      config.toString(),
                      "--json",
                      "--grid=algorithm.learning_rate=" + LEARNING_RATES,
                      "--seeds=" + SEEDS,
                      "--set=stop.env_steps=" + task.stepCount(),
                      "--out=" + context.createTempDirectory())));
      ProcessResult peer =
          context.runProcess(
              context.buildBaselineCommand(
                  "sweep",
                  Runtime.getRuntime().availableProcessors(),
                  task.algorithm(),
                  task.stepCount(),
                  LEARNING_RATES,
                  SEEDS));
      JsonNode trials = freshet.json().get("trials");
      context
          .results()
          .recordValue(subject, "Time", "s", freshet.seconds())
          .recordValue(
              subject, "Mean return", "", computeMean(trials, "/summary/evaluation/mean_return"))
          .recordValue(subject, "Updates of a trial", "", computeMean(trials, "/summary/updates"))
          .recordValue(baseline, "Time", "s", peer.seconds())
          .recordValue(baseline, "Mean return", "", computeMean(peer.json().get("returns"), ""))
          .recordValue(subject, "Speedup", "×", peer.seconds() / freshet.seconds());
    }
  }

  private static double computeMean(JsonNode array, String pointer) {
    return array
        .valueStream()
        .mapToDouble(element -> element.requiredAt(pointer).asDouble())
        .average()
        .orElseThrow();
  }
}
