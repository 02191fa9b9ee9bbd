package dev.freshet.benchmarks.experiments;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.environments.Environments;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.config.ConfigFile;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/** Trains a board game example by self-play, and compares the result with the untrained network. */
public final class SelfPlayExperiment {
  private static final int SEED_COUNT = 3;

  private SelfPlayExperiment() {}

  private static void recordOutcomes(BenchmarkContext context, String subject, JsonNode games) {
    context
        .results()
        .recordValue(subject, "Wins", "", games.required("wins").asDouble())
        .recordValue(subject, "Draws", "", games.required("draws").asDouble())
        .recordValue(subject, "Losses", "", games.required("losses").asDouble());
  }

  public static void run(BenchmarkContext context, String example)
      throws IOException, InterruptedException {
    for (int seed = 0; seed < SEED_COUNT; seed++) {
      Path configFile = context.projectRoot().resolve("examples/" + example + ".yaml");
      LearnerConfig config =
          LearnerConfig.read(
              ConfigFile.read(configFile, List.of("seed=" + seed)), Environments.spaces());
      String env = config.general().env().orElseThrow().name();
      Path untrained = BenchmarkContext.writeUntrainedPolicy(config, context.createTempDirectory());
      Path runDirectory = context.createTempDirectory();
      long start = System.nanoTime();
      context.runFreshetJson("train", configFile, "--seed", seed, "--out", runDirectory);
      context.results().recordValue(example, "Training", "s", BenchmarkContext.secondsSince(start));
      if (example.equals("connect-four")) {
        for (int simulations : List.of(16, 64, 256)) {
          recordOutcomes(
              context,
              example + ", " + simulations + " simulations, against its untrained network",
              context.runFreshetJson(
                  "evaluate",
                  runDirectory,
                  "--env",
                  env,
                  "--opponent",
                  untrained,
                  "--simulations",
                  simulations,
                  "--episodes",
                  400));
        }
        continue;
      }
      for (int simulations : List.of(16, 64)) {
        for (Path policy : List.of(runDirectory, untrained)) {
          recordOutcomes(
              context,
              "%s, %s, %d simulations, against a perfect player"
                  .formatted(
                      example, policy.equals(runDirectory) ? "trained" : "untrained", simulations),
              context.runFreshetJson(
                  "evaluate",
                  policy,
                  "--env",
                  env,
                  "--opponent",
                  "perfect",
                  "--simulations",
                  simulations,
                  "--episodes",
                  2000));
        }
      }
    }
  }
}
