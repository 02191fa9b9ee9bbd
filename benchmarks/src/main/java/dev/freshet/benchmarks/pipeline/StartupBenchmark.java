package dev.freshet.benchmarks.pipeline;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.InterleavedTrials;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Progress;
import java.nio.file.Path;
import java.util.List;

/** Measures the latency of {@code --help}, and the time from command start to the first update. */
public final class StartupBenchmark {
  private StartupBenchmark() {}

  public static void run(BenchmarkContext context) throws Exception {
    new InterleavedTrials()
        .addMeasurement(
            "--help",
            () ->
                context
                    .runProcess(
                        context
                            .buildFreshetCommand(List.of("--help"))
                            .redirectOutput(ProcessBuilder.Redirect.DISCARD))
                    .seconds())
        .addMeasurement(
            "first update of cartpole-dqn", () -> measureTimeToFirstUpdate(context, "cartpole-dqn"))
        .addMeasurement(
            "first update of pendulum-sac", () -> measureTimeToFirstUpdate(context, "pendulum-sac"))
        .recordRounds(context, "Time", "s", 5);
  }

  /** Returns the seconds until the first progress record with a nonzero update count. */
  private static double measureTimeToFirstUpdate(BenchmarkContext context, String example)
      throws Exception {
    Path outputDirectory = context.createTempDirectory();
    long start = System.currentTimeMillis();
    context.runFreshetJson(
        "train",
        "examples/" + example + ".yaml",
        "--out",
        outputDirectory,
        "--set",
        "stop.updates=1");
    Progress first =
        BenchmarkContext.readEvents(outputDirectory, AvroCodec.PROGRESS).stream()
            .filter(progress -> progress.getUpdates() > 0)
            .findFirst()
            .orElseThrow();
    return (double) (first.getTime() - start) / 1000;
  }
}
