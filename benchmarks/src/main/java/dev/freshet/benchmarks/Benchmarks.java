package dev.freshet.benchmarks;

import static java.util.Objects.requireNonNull;

import dev.freshet.benchmarks.client.ActorBenchmark;
import dev.freshet.benchmarks.client.ColdStartBenchmark;
import dev.freshet.benchmarks.client.DecisionBenchmark;
import dev.freshet.benchmarks.client.LongWindowBenchmark;
import dev.freshet.benchmarks.client.RankingBenchmark;
import dev.freshet.benchmarks.client.ServingBenchmark;
import dev.freshet.benchmarks.client.WeightFanOutBenchmark;
import dev.freshet.benchmarks.client.WeightLatencyBenchmark;
import dev.freshet.benchmarks.experiments.BehaviorCloningExperiment;
import dev.freshet.benchmarks.experiments.CanaryExperiment;
import dev.freshet.benchmarks.experiments.EvaluationExperiment;
import dev.freshet.benchmarks.experiments.InterventionExperiment;
import dev.freshet.benchmarks.experiments.LearningCurveExperiment;
import dev.freshet.benchmarks.experiments.OfflineLearningExperiment;
import dev.freshet.benchmarks.experiments.PolicyLagExperiment;
import dev.freshet.benchmarks.experiments.SelfPlayExperiment;
import dev.freshet.benchmarks.experiments.TimeToSolveBenchmark;
import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.TrialOptions;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.benchmarks.learner.MemoryGrowthBenchmark;
import dev.freshet.benchmarks.learner.ReplayStorageBenchmark;
import dev.freshet.benchmarks.learner.UpdateRateBenchmark;
import dev.freshet.benchmarks.micro.BatchLatencyBenchmark;
import dev.freshet.benchmarks.micro.GemmBoundBenchmark;
import dev.freshet.benchmarks.micro.ReplaySamplingBenchmark;
import dev.freshet.benchmarks.pipeline.DashboardBenchmark;
import dev.freshet.benchmarks.pipeline.IngestBenchmark;
import dev.freshet.benchmarks.pipeline.MappingBenchmark;
import dev.freshet.benchmarks.pipeline.OfflineBenchmark;
import dev.freshet.benchmarks.pipeline.OnPolicyThroughputBenchmark;
import dev.freshet.benchmarks.pipeline.PipelineOverheadBenchmark;
import dev.freshet.benchmarks.pipeline.PythonEnvironmentBenchmark;
import dev.freshet.benchmarks.pipeline.RecoveryBenchmark;
import dev.freshet.benchmarks.pipeline.RegressionBenchmark;
import dev.freshet.benchmarks.pipeline.ScalingBenchmark;
import dev.freshet.benchmarks.pipeline.StartupBenchmark;
import dev.freshet.benchmarks.pipeline.SweepBenchmark;
import dev.freshet.benchmarks.results.BenchmarkResult;
import dev.freshet.benchmarks.results.PerformancePage;
import dev.freshet.benchmarks.results.ResultRecorder;
import dev.freshet.benchmarks.results.ResultTable;
import dev.freshet.benchmarks.results.RunMetadata;
import dev.freshet.cli.HeapTrimmer;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * Runs the named benchmarks, or all of them, and stores their results. Started by {@code
 * benchmarks/run}.
 */
@Command(name = "benchmarks/run")
public final class Benchmarks implements Callable<Integer> {
  private interface Benchmark {
    void run(BenchmarkContext context) throws Exception;
  }

  private final Path projectRoot;
  private final Path pythonEnvironments;
  private final Path tempDirectory;
  private final Map<String, Benchmark> benchmarksByName = createRegistry();

  @Mixin private TrialOptions options = new TrialOptions();

  @Option(names = "--dry-run", description = "Prints the results, and does not store them.")
  private boolean dryRun;

  @Option(names = "--tables-only", description = "Only regenerates the tables from stored results.")
  private boolean tablesOnly;

  @Parameters(paramLabel = "NAME", description = "Such as updates:sac, or updates for the group.")
  private List<String> selectors = new ArrayList<>();

  private Benchmarks(Path projectRoot, Path pythonEnvironments, Path tempDirectory) {
    this.projectRoot = projectRoot;
    this.pythonEnvironments = pythonEnvironments;
    this.tempDirectory = tempDirectory;
  }

  /**
   * Arguments: the project root, the directory of Python environments, a temporary directory, and
   * any options and benchmark names.
   */
  public static void main(String[] arguments) {
    // As in the freshet command, because some benchmarks run their job in this process.
    HeapTrimmer.startDaemon();
    Benchmarks benchmarks =
        new Benchmarks(Path.of(arguments[0]), Path.of(arguments[1]), Path.of(arguments[2]));
    // A job that outlived an interrupted run would disturb the next run's measurements.
    Runtime.getRuntime()
        .addShutdownHook(
            new Thread(() ->
                ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly)));
    System.exit(
        new CommandLine(benchmarks).execute(Arrays.copyOfRange(arguments, 3, arguments.length)));
  }

  /** Returns 1 if a benchmark failed. The others still run. */
  @Override
  public Integer call() throws IOException {
    if (tablesOnly) {
      new PerformancePage(projectRoot).rewriteTables();
      return 0;
    }
    if (selectors.stream().anyMatch(selector -> selectNames(selector).isEmpty())) {
      System.err.println(
          "unknown benchmark in " + selectors + "; expected any of " + benchmarksByName.keySet());
      return 2;
    }
    List<String> names =
        selectors.isEmpty()
            ? listNames()
            : selectors.stream().flatMap(selector -> selectNames(selector).stream()).toList();
    RunMetadata metadata = RunMetadata.detect(projectRoot);
    int exitCode = 0;
    for (String name : names) {
      try {
        runBenchmark(name, metadata);
      } catch (Exception e) {
        System.err.println(name + " failed; see also " + tempDirectory.resolve("stderr.log"));
        e.printStackTrace(System.err);
        exitCode = 1;
      }
    }
    return exitCode;
  }

  static List<String> listNames() {
    return List.copyOf(createRegistry().keySet());
  }

  private static List<String> selectNames(String selector) {
    return listNames().stream().filter(name -> (name + ":").startsWith(selector + ":")).toList();
  }

  private void runBenchmark(String name, RunMetadata metadata) throws Exception {
    System.out.println(name);
    long start = System.nanoTime();
    ResultRecorder recorder = new ResultRecorder();
    requireNonNull(benchmarksByName.get(name))
        .run(
            new BenchmarkContext(
                projectRoot, pythonEnvironments, tempDirectory, options, recorder));
    BenchmarkResult result = new BenchmarkResult(name, metadata, recorder.getMeasurements());
    if (result.measurements().isEmpty()) {
      return;
    }
    System.out.printf(
        "%n%s%s took %.0f s%n%n",
        ResultTable.formatResults(List.of(result)), name, BenchmarkContext.secondsSince(start));
    if (!dryRun) {
      result.write(projectRoot);
      new PerformancePage(projectRoot).rewriteTables();
    }
  }

  private static Map<String, Benchmark> createRegistry() {
    Map<String, Benchmark> benchmarksByName = new LinkedHashMap<>();
    for (Workload workload : Workload.values()) {
      benchmarksByName.put(
          "updates:" + workload.getDisplayName(),
          context -> UpdateRateBenchmark.runOnCpu(context, workload));
    }
    for (Workload workload : Workload.values()) {
      benchmarksByName.put(
          "bare:" + workload.getDisplayName(),
          context -> UpdateRateBenchmark.runBareLearner(context, workload));
    }
    benchmarksByName.put("loop:sac", PipelineOverheadBenchmark::runSac);
    benchmarksByName.put("loop:dqn64", PipelineOverheadBenchmark::runDqn);
    IngestBenchmark.SCENARIOS.forEach(scenario ->
        benchmarksByName.put(
            "ingest:" + scenario.name(), context -> IngestBenchmark.run(context, scenario)));
    benchmarksByName.put("mapping", MappingBenchmark::measureThroughput);
    benchmarksByName.put("mapping-memory", MappingBenchmark::measureMemory);
    benchmarksByName.put("floor", GemmBoundBenchmark::run);
    benchmarksByName.put("start", StartupBenchmark::run);
    benchmarksByName.put("sampling", ReplaySamplingBenchmark::run);
    benchmarksByName.put("weights", WeightLatencyBenchmark::run);
    benchmarksByName.put("gpu", UpdateRateBenchmark::runOnGpu);
    benchmarksByName.put("solving", TimeToSolveBenchmark::run);
    benchmarksByName.put(
        "solved:cartpole",
        context ->
            EvaluationExperiment.checkSolvedPolicies(context, "cartpole-dqn", "CartPole-v1"));
    benchmarksByName.put(
        "solved:pendulum",
        context ->
            EvaluationExperiment.checkSolvedPolicies(context, "pendulum-sac", "Pendulum-v1"));
    benchmarksByName.put("evaluation-cost", EvaluationExperiment::measureCost);
    benchmarksByName.put("canary", CanaryExperiment::run);
    benchmarksByName.put("tasks", TimeToSolveBenchmark::runOtherTasks);
    benchmarksByName.put("rollouts", OnPolicyThroughputBenchmark::run);
    benchmarksByName.put("python:lunar-lander", PythonEnvironmentBenchmark::runLunarLander);
    benchmarksByName.put("python:atari", PythonEnvironmentBenchmark::runAtari);
    benchmarksByName.put("flood", OnPolicyThroughputBenchmark::runWithoutFlowControl);
    SweepBenchmark.TASKS.forEach(task ->
        benchmarksByName.put(
            "sweep:" + task.algorithm(), context -> SweepBenchmark.run(context, task)));
    benchmarksByName.put("delays", PolicyLagExperiment::run);
    benchmarksByName.put("replay", OfflineBenchmark::measureTrainingOverhead);
    benchmarksByName.put("import", OfflineBenchmark::measureImportExport);
    benchmarksByName.put("cloning", BehaviorCloningExperiment::run);
    benchmarksByName.put("offline:pendulum", OfflineLearningExperiment.PENDULUM::run);
    benchmarksByName.put("recovery", RecoveryBenchmark::run);
    benchmarksByName.put("curves", LearningCurveExperiment::run);
    benchmarksByName.put("actors", ActorBenchmark::run);
    benchmarksByName.put("frames", ActorBenchmark::runImageThroughput);
    benchmarksByName.put("assistance", InterventionExperiment::run);
    benchmarksByName.put("batching", ServingBenchmark::runBatching);
    benchmarksByName.put("sizes", ServingBenchmark::runModelSizes);
    benchmarksByName.put("overload", ServingBenchmark::runOverload);
    benchmarksByName.put("tic-tac-toe", context -> SelfPlayExperiment.run(context, "tic-tac-toe"));
    benchmarksByName.put(
        "connect-four", context -> SelfPlayExperiment.run(context, "connect-four"));
    benchmarksByName.put("decide", DecisionBenchmark::runLatency);
    benchmarksByName.put("catalog", RankingBenchmark::runRegret);
    benchmarksByName.put("rank", RankingBenchmark::runLatency);
    benchmarksByName.put("cold-start", ColdStartBenchmark::run);
    benchmarksByName.put("join", DecisionBenchmark::runJoinThroughput);
    benchmarksByName.put("long-window", LongWindowBenchmark::run);
    benchmarksByName.put("recommend", DecisionBenchmark::runRecommendationExample);
    benchmarksByName.put("page", DashboardBenchmark::runLoadTime);
    benchmarksByName.put("page-cost", DashboardBenchmark::runOverhead);
    benchmarksByName.put("scaling", ScalingBenchmark::run);
    benchmarksByName.put("regression", RegressionBenchmark::run);
    benchmarksByName.put("followers", WeightFanOutBenchmark::run);
    benchmarksByName.put("batch-latency", BatchLatencyBenchmark::run);
    benchmarksByName.put("storage", ReplayStorageBenchmark::run);
    benchmarksByName.put("memory", MemoryGrowthBenchmark::run);
    benchmarksByName.put("endurance", MemoryGrowthBenchmark::runEndurance);
    return benchmarksByName;
  }
}
