package dev.freshet.benchmarks.experiments;

import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.runtime.storage.RunDirectory;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Compares IQL with behavior cloning on a log whose episodes are one fifth those of a trained SAC
 * policy, and four fifths uniformly random.
 *
 * @param teacherConfig the example that trains the competent policy
 * @param teacherEpisodeCount the number of that policy's episodes in the log
 */
public record OfflineLearningExperiment(
    String teacherConfig, String iqlConfig, String cloningConfig, int teacherEpisodeCount) {
  public static final OfflineLearningExperiment PENDULUM =
      new OfflineLearningExperiment(
          "examples/pendulum-sac.yaml",
          "examples/pendulum-iql.yaml",
          "examples/pendulum-bc.yaml",
          50);

  private static final int SEED_COUNT = 3;

  public void run(BenchmarkContext context) throws IOException, InterruptedException {
    Path teacher = context.createTempDirectory();
    context.runFreshetJson("train", teacherConfig, "--out", teacher);
    Path log = context.createTempDirectory().resolve("mixed.jsonl");
    // An untrained SAC policy explores uniformly.
    Path untrained =
        BenchmarkContext.writeUntrainedPolicy(
            new RunDirectory(teacher).readLearnerConfig(), context.createTempDirectory());
    String env = new RunDirectory(teacher).readConfig().env().orElseThrow().name();
    appendEpisodes(context, teacher, env, teacherEpisodeCount, false, log);
    double randomReturn =
        appendEpisodes(context, untrained, env, 4 * teacherEpisodeCount, true, log);
    double teacherReturn =
        context.runFreshetJson("evaluate", teacher).get("mean_return").asDouble();
    context
        .results()
        .recordValue("Competent policy", "Return", "", teacherReturn)
        .recordValue("Random policy", "Return", "", randomReturn);
    for (String config : new String[] {iqlConfig, cloningConfig}) {
      for (int seed = 0; seed < SEED_COUNT; seed++) {
        Path run = context.createTempDirectory();
        context.runFreshetJson("replay", config, "--from", log, "--seed", seed, "--out", run);
        double meanReturn = context.runFreshetJson("evaluate", run).get("mean_return").asDouble();
        String subject = (config.equals(iqlConfig) ? "IQL" : "Cloning") + ", seed " + seed;
        context
            .results()
            .recordValue(subject, "Return", "", meanReturn)
            .recordValue(
                subject,
                "Score",
                "%",
                100 * (meanReturn - randomReturn) / (teacherReturn - randomReturn));
      }
    }
  }

  /** Returns the mean return. Seed 1 gives other initial states than the evaluations have. */
  private static double appendEpisodes(
      BenchmarkContext context,
      Path policy,
      String env,
      int episodeCount,
      boolean explore,
      Path log)
      throws IOException, InterruptedException {
    Path recording = context.createTempDirectory().resolve("steps.jsonl");
    double meanReturn =
        context
            .runFreshetJson(
                "evaluate",
                policy,
                "--env",
                env,
                "--episodes",
                episodeCount,
                "--seed",
                1,
                "--explore=" + explore,
                "--record",
                recording)
            .get("mean_return")
            .asDouble();
    Files.write(log, Files.readAllBytes(recording), CREATE, APPEND);
    return meanReturn;
  }
}
