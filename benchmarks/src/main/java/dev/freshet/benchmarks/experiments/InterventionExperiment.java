package dev.freshet.benchmarks.experiments;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.benchmarks.harness.BenchmarkContext;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/**
 * Counts the steps that SAC needs to solve a vision-based reaching task, with and without
 * demonstrations and interventions.
 */
public final class InterventionExperiment {
  private static final String UNASSISTED_ENVIRONMENT = "examples.reach:Reach";

  private InterventionExperiment() {}

  public static void run(BenchmarkContext context) throws IOException, InterruptedException {
    for (int seed = 0; seed < 3; seed++) {
      Path demonstrations = context.createTempDirectory().resolve("reach.avro");
      context.runProcess(
          context.buildScriptCommand(
              "sb3", "examples/reach.py", demonstrations.toString(), "20", String.valueOf(seed)));
      trainAndEvaluate(context, seed, "examples.reach:Helped", List.of(demonstrations));
      trainAndEvaluate(context, seed, UNASSISTED_ENVIRONMENT, List.of());
    }
  }

  private static void trainAndEvaluate(
      BenchmarkContext context, int seed, String env, List<Path> demonstrations)
      throws IOException, InterruptedException {
    Path outputDirectory = context.createTempDirectory();
    JsonNode summary =
        context.runFreshetJson(
            "train",
            "examples/reach.yaml",
            "--out",
            outputDirectory,
            "--seed",
            seed,
            "--set",
            "env=" + env,
            "--set",
            "demonstrations=" + demonstrations);
    JsonNode greedy =
        context.runFreshetJson("evaluate", outputDirectory, "--env", UNASSISTED_ENVIRONMENT);
    String subject = "Seed " + seed + (demonstrations.isEmpty() ? ", plain SAC" : ", with help");
    context
        .results()
        .recordValue(subject, "Solved", "", summary.get("solved").asBoolean() ? 1 : 0)
        .recordValue(subject, "Steps", "", summary.get("env_steps").asDouble())
        .recordValue(
            subject, "Demonstrated steps", "", summary.get("demonstration_steps").asDouble())
        .recordValue(
            subject, "Intervention steps", "", summary.get("intervention_steps").asDouble())
        .recordValue(subject, "Greedy success", "%", 100 * greedy.get("mean_return").asDouble());
  }
}
