package dev.freshet.benchmarks.experiments;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.schemas.codec.AvroCodec;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;

/** Records the learning curves of the Gymnasium examples: 10-episode mean return by step count. */
public final class LearningCurveExperiment {
  private LearningCurveExperiment() {}

  public static void run(BenchmarkContext context) throws IOException, InterruptedException {
    measureLearningCurve(context, "lunar-lander", "LunarLander-v3", 20_000);
    measureLearningCurve(context, "half-cheetah", "HalfCheetah-v5", 10_000);
  }

  private static void measureLearningCurve(
      BenchmarkContext context, String example, String env, int stepInterval)
      throws IOException, InterruptedException {
    Path outputDirectory = context.createTempDirectory();
    JsonNode summary =
        context.runFreshetJson("train", "examples/" + example + ".yaml", "--out", outputDirectory);
    Map<Long, Long> curve = new TreeMap<>();
    BenchmarkContext.readEvents(outputDirectory, AvroCodec.EPISODE)
        .forEach(episode ->
            curve.put(
                (episode.getReceived() + stepInterval - 1) / stepInterval * stepInterval,
                Math.round(episode.getMeanReturn())));
    JsonNode greedy = context.runFreshetJson("evaluate", outputDirectory, "--env", env);
    long finalSteps = summary.get("env_steps").asLong();
    curve.forEach((steps, meanReturn) ->
        context
            .results()
            .recordValue(
                example + ", at step " + Math.min(steps, finalSteps), "", (double) meanReturn));
    context
        .results()
        .recordValue(
            example + ", 100 greedy episodes at the end", "", greedy.get("mean_return").asDouble());
  }
}
