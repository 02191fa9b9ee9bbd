package dev.freshet.benchmarks.experiments;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/**
 * Compares the return of behavior cloning with action chunks to that of its teacher on Pendulum.
 */
public final class BehaviorCloningExperiment {
  private static final int TEACHER_COUNT = 5;

  private BehaviorCloningExperiment() {}

  public static void run(BenchmarkContext context) throws IOException, InterruptedException {
    for (int i = 0; i < TEACHER_COUNT; i++) {
      String seed = String.valueOf(i);
      Path teacher = context.createTempDirectory();
      context.runProcess(
          context.buildFreshetCommand(
              List.of(
                  "train",
                  "examples/pendulum-sac.yaml",
                  "--seed",
                  seed,
                  "--out",
                  teacher.toString(),
                  "--json")));
      double teacherReturn = evaluateMeanReturn(context, teacher);
      context.results().recordValue("Teacher " + seed, "Return", "", teacherReturn);
      for (boolean explore : List.of(true, false)) {
        String recording = context.createTempDirectory().resolve("steps.avro").toString();
        // Seed 1 gives the recording different initial states from the evaluation episodes.
        evaluateMeanReturn(
            context, teacher, "--record", recording, "--seed", "1", "--explore=" + explore);
        Path clone = context.createTempDirectory();
        context.runProcess(
            context.buildFreshetCommand(
                List.of(
                    "replay",
                    "examples/pendulum-bc.yaml",
                    "--from",
                    recording,
                    "--seed",
                    seed,
                    "--out",
                    clone.toString(),
                    "--json")));
        double cloneReturn = evaluateMeanReturn(context, clone);
        context
            .results()
            .recordValue(
                "Teacher " + seed,
                explore ? "Clone, with `--explore`" : "Clone, greedy",
                "%",
                100 * (cloneReturn - teacherReturn) / Math.abs(teacherReturn));
      }
    }
  }

  private static double evaluateMeanReturn(
      BenchmarkContext context, Path runDirectory, String... options)
      throws IOException, InterruptedException {
    List<String> command =
        Stream.concat(
                Stream.of("evaluate", runDirectory.toString(), "--env", "Pendulum-v1", "--json"),
                Stream.of(options))
            .toList();
    return context
        .runProcess(context.buildFreshetCommand(command))
        .json()
        .get("mean_return")
        .asDouble();
  }
}
