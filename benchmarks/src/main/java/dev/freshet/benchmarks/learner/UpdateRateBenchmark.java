package dev.freshet.benchmarks.learner;

import dev.freshet.benchmarks.harness.BacklogContender;
import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.RateComparison;
import dev.freshet.benchmarks.harness.SubprocessContender;
import dev.freshet.benchmarks.harness.SuspendedContender;
import dev.freshet.benchmarks.harness.TrainingProcess;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.compute.Devices;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * Compares the update rate inside the Flink job with Stable-Baselines3's {@code train}, jitted JAX
 * or a plain PyTorch loop, in interleaved rounds. Ratios use each side's fastest thread count.
 */
public record UpdateRateBenchmark(
    BenchmarkContext context, Workload workload, boolean gpu, List<Integer> threadCounts) {
  /** A baseline has no JIT compiler that works in the background. */
  private static final double BASELINE_WARM_UP_FRACTION = 0.1;

  public static void runOnCpu(BenchmarkContext context, Workload workload)
      throws IOException, InterruptedException {
    new UpdateRateBenchmark(context, workload, false, context.options().getThreadCounts())
        .compareWithBaselines();
  }

  public static void runOnGpu(BenchmarkContext context) throws IOException, InterruptedException {
    if (!Devices.resolveDevices(List.of("auto")).get(0).isGpu()) {
      System.out.println("skipped, because PyTorch sees no GPU");
      return;
    }
    for (Workload workload : List.of(Workload.SAC, Workload.PIXELS, Workload.R2D2)) {
      new UpdateRateBenchmark(context, workload, true, List.of(1)).compareWithBaselines();
    }
  }

  /** Measures the learner alone, without Kafka, Flink or a baseline. */
  public static void runBareLearner(BenchmarkContext context, Workload workload)
      throws IOException, InterruptedException {
    workload.writeInputFiles(context);
    try (RateComparison comparison = new RateComparison(context)) {
      for (int threadCount : context.options().getThreadCounts()) {
        LearnerConfig config =
            workload.createFullReplayConfig(context.tempDirectory(), "threads=" + threadCount);
        comparison.addContender(
            workload.getTitle(), threadCount, BareLearner.start(context, config, workload));
      }
      comparison.measureRates();
    }
  }

  private void compareWithBaselines() throws IOException, InterruptedException {
    workload.writeInputFiles(context);
    List<Workload.Baseline> baselines =
        workload.getBaselines().stream()
            .filter(baseline -> !gpu || baseline != Workload.Baseline.JAX)
            .toList();
    String freshet = formatSubject("Freshet");
    try (RateComparison comparison = new RateComparison(context)) {
      List<TrainingProcess> runs = new ArrayList<>();
      for (int threadCount : threadCounts) {
        BacklogContender job = startJob(threadCount);
        comparison.addContender(
            freshet, threadCount, new SuspendedContender(job, job.getTrainingProcess()));
        runs.add(job.getTrainingProcess());
        for (Workload.Baseline baseline : baselines) {
          comparison.addContender(
              formatSubject(baseline.getTitle()),
              threadCount,
              startBaseline(baseline, threadCount));
        }
      }
      comparison.measureRates();
      for (Workload.Baseline baseline : baselines) {
        String subject = formatSubject(baseline.getTitle());
        double ratio = comparison.findBestRate(freshet) / comparison.findBestRate(subject);
        context.results().recordValue(subject, "Freshet's ratio", "", ratio);
      }
      if (workload.hasModule()) {
        for (TrainingProcess run : runs) {
          run.resume();
          context
              .results()
              .recordValue(freshet, "Peak resident", "MB", run.getPeakResidentMegabytes())
              .recordValue(freshet, "Publication", "MB", run.readLatestWeightsBytes() / 1e6);
        }
      }
    }
  }

  private String formatSubject(String implementation) {
    return workload.getTitle() + ": " + implementation;
  }

  private BacklogContender startJob(int threadCount) throws IOException, InterruptedException {
    LearnerConfig config =
        workload.createFullReplayConfig(
            context.tempDirectory(), "device=" + (gpu ? "gpu" : "cpu"), "threads=" + threadCount);
    return new BacklogContender(context, config, workload);
  }

  private SubprocessContender startBaseline(Workload.Baseline baseline, int threadCount)
      throws IOException {
    List<String> arguments = new ArrayList<>(List.of("update"));
    arguments.addAll(workload.getBaselineArguments(context.tempDirectory()));
    if (gpu) {
      arguments.addAll(List.of("--device", "cuda"));
    }
    return new SubprocessContender(
        context.buildBaselineCommand(baseline.getScriptName(), threadCount, arguments.toArray()),
        BASELINE_WARM_UP_FRACTION);
  }
}
