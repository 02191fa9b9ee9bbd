package dev.freshet.benchmarks.client;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.TrainingProcess;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.wire.LedgerCounts;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.function.Function;

/** Measures the step latency of a Python actor, and missed deadlines during a broker outage. */
public final class ActorBenchmark {
  private static final int HZ = 50;
  private static final int DURATION_SECONDS = 70;
  private static final Duration OUTAGE = Duration.ofSeconds(30);

  private ActorBenchmark() {}

  public static void run(BenchmarkContext context) throws Exception {
    try (TrainingProcess run =
        new TrainingProcess(context, Workload.DQN64, "replay.samples_per_insert=0")) {
      JsonNode speed =
          context
              .runProcess(context.buildPythonActorCommand("speed", run.getBootstrapServers()))
              .json();
      run.awaitProgress(
          progress -> progress.getLedger().getAdmitted() == speed.get("steps").asLong());
      context
          .results()
          .recordValue("Python's `act` and `observe`", "µs", speed.get("freshet").asDouble())
          .recordValue("Stable-Baselines3's `predict`", "µs", speed.get("baseline").asDouble());
    }
    measureOutage(
        context,
        "Python",
        run ->
            context.buildPythonActorCommand(
                "robot", run.getBootstrapServers(), String.valueOf(DURATION_SECONDS)));
    measureOutage(
        context,
        "Java",
        run ->
            context.buildFreshetCommand(
                List.of(
                    "act",
                    "examples/cartpole-dqn.yaml",
                    "--kafka",
                    run.getBootstrapServers(),
                    "--set",
                    "policy=bench",
                    "--set",
                    "actors.hz=" + HZ,
                    "--set",
                    "stop.env_steps=" + HZ * DURATION_SECONDS,
                    "--json")));
  }

  /** Measures an unthrottled Python actor with the default image encoder, with updates disabled. */
  public static void runImageThroughput(BenchmarkContext context) throws Exception {
    LearnerConfig config =
        Workload.SAC.createConfig(
            "observation={camera: {shape: [128, 128, 3], dtype: uint8}, joints: {shape: [17]}}",
            "replay={capacity: 2000, samples_per_insert: 0}");
    try (TrainingProcess run = new TrainingProcess(context, "", config)) {
      JsonNode sent =
          context
              .runProcess(
                  context.buildScriptCommand(
                      "actor", "benchmarks/python_actor.py", "frames", run.getBootstrapServers()))
              .json();
      run.awaitProgress(
          progress -> progress.getLedger().getAdmitted() == sent.get("steps").asLong());
      sent.get("rounds")
          .forEach(rate ->
              context.results().recordValue("128×128×3 frames", "frames/s", rate.asDouble()));
    }
  }

  /**
   * Kills the broker and the job, and restarts them on the same cores while the actor keeps
   * running.
   */
  private static void measureOutage(
      BenchmarkContext context, String language, Function<TrainingProcess, ProcessBuilder> actor)
      throws Exception {
    try (TrainingProcess run =
        new TrainingProcess(context, Workload.DQN64, "replay.samples_per_insert=0")) {
      FutureTask<BenchmarkContext.ProcessResult> actorTask =
          new FutureTask<>(() -> context.runProcess(actor.apply(run)));
      new Thread(actorTask).start();
      run.awaitProgress(progress -> progress.getLedger().getAdmitted() > 5 * HZ);
      run.killAndResume(OUTAGE);
      JsonNode report = actorTask.get().json();
      long endTimeMillis = System.currentTimeMillis();
      LedgerCounts counts =
          run.awaitProgress(progress -> progress.getTime() > endTimeMillis + 2000).getLedger();
      context
          .results()
          .recordValue(
              language + ", through the outage: missed deadlines",
              "",
              report.required("missed_deadlines").asDouble())
          .recordValue(
              language + ", through the outage: steps not admitted",
              "",
              (double) (HZ * DURATION_SECONDS - counts.getAdmitted()));
    }
  }
}
