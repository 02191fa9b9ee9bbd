package dev.freshet.benchmarks.learner;

import static java.util.Objects.requireNonNull;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.TrainingProcess;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.benchmarks.pipeline.RecoveryBenchmark;
import dev.freshet.schemas.wire.Verb;
import java.io.File;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Measures a run whose disk-backed image replay buffer exceeds its heap. */
public final class ReplayStorageBenchmark {
  private static final String IMAGE_OBSERVATION = "observation.shape=[84, 84]";

  private ReplayStorageBenchmark() {}

  public static void run(BenchmarkContext context) throws Exception {

    measureBufferLargerThanHeap(context, 60_000);
  }

  private static void measureBufferLargerThanHeap(BenchmarkContext context, int steps)
      throws Exception {
    int stepsPerCheckpoint = steps / 60;
    try (TrainingProcess run =
        new TrainingProcess(
            context,
            "-Xmx384m",
            Workload.DQN64.createConfig(
                IMAGE_OBSERVATION,
                "replay.storage=disk",
                "replay.capacity=" + steps,
                "replay.samples_per_insert=1"))) {
      long start = System.nanoTime();
      run.sendSteps(steps);
      run.awaitProgress(progress -> progress.getReplaySize() == steps && progress.getOwed() == 0);
      run.executeCommand(Verb.CHECKPOINT);
      double fillSeconds = BenchmarkContext.secondsSince(start);
      Map<String, Long> initialFiles = listSharedStateFiles(run);
      context
          .results()
          .recordValue("Sending, learning from and checkpointing all steps", "s", fillSeconds)
          .recordValue("Resident memory after that", "MB", run.getResidentMegabytes())
          .recordValue("That checkpoint", "MB", (double) sumMegabytes(initialFiles));
      int checkpointCount = 30;
      Map<String, Long> written = new HashMap<>();
      for (int round = 1; round <= checkpointCount; round++) {
        long received = steps + (long) round * stepsPerCheckpoint;
        run.sendSteps(stepsPerCheckpoint);
        run.awaitProgress(progress -> progress.getLedger().getReceived() == received);
        run.executeCommand(Verb.CHECKPOINT);
        written.putAll(listSharedStateFiles(run));
      }
      written.keySet().removeAll(initialFiles.keySet());
      context
          .results()
          .recordValue(
              "Mean written by each further checkpoint",
              "MB",
              (double) sumMegabytes(written) / checkpointCount)
          .recordValue(
              "The checkpoint directory at the end",
              "MB",
              (double) sumMegabytes(listSharedStateFiles(run)));
      RecoveryBenchmark.measureRecoveryTime(context, run, steps);
    }
  }

  /** Returns the size of each shared file of the incremental checkpoints, by file name. */
  private static Map<String, Long> listSharedStateFiles(TrainingProcess run) {
    return Stream.of(
            requireNonNull(
                run.getOutputDirectory().resolve("checkpoints/shared").toFile().listFiles()))
        .collect(Collectors.toMap(File::getName, File::length));
  }

  private static long sumMegabytes(Map<String, Long> files) {
    return files.values().stream().mapToLong(bytes -> bytes).sum() / 1_000_000;
  }
}
