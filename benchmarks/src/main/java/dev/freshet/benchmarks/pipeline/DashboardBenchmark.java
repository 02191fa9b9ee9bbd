package dev.freshet.benchmarks.pipeline;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.TrainingProcess;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.benchmarks.results.Measurement;
import dev.freshet.broker.PortAllocator;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * Measures the dashboard's load time for a long run, and its overhead on the learner while open.
 */
public final class DashboardBenchmark implements AutoCloseable {
  private static final int EPISODE_COUNT = 1_000_000;

  /** Many short trials cancel drift in machine speed better than a few long ones. */
  private static final int PAIR_COUNT = 80;

  private static final Duration MEASUREMENT_DURATION = Duration.ofSeconds(1);

  private final BenchmarkContext context;
  private final Process browser;
  private final PrintWriter browserInput;
  private final BufferedReader browserOutput;

  private DashboardBenchmark(BenchmarkContext context) throws IOException {
    this.context = context;
    browser = context.buildScriptCommand("browser", "benchmarks/browser.py").start();
    browserInput = new PrintWriter(browser.getOutputStream(), true, UTF_8);
    browserOutput = browser.inputReader(UTF_8);
    loadBlankPage();
  }

  public static void runLoadTime(BenchmarkContext context)
      throws IOException, InterruptedException {
    try (DashboardBenchmark benchmark = new DashboardBenchmark(context)) {
      benchmark.measureLoadTimes();
    }
  }

  public static void runOverhead(BenchmarkContext context)
      throws IOException, InterruptedException {
    try (DashboardBenchmark benchmark = new DashboardBenchmark(context)) {
      benchmark.measureLearnerOverhead();
    }
  }

  private double loadUrl(String url) throws IOException {
    browserInput.println(url);
    return Double.parseDouble(
        requireNonNull(browserOutput.readLine(), "browser.py exited unexpectedly"));
  }

  private void loadBlankPage() throws IOException {
    loadUrl("about:blank");
  }

  private double measureMedianLoadTime(String url) throws IOException {
    List<Double> seconds = new ArrayList<>();
    for (int round = 0; round < 5; round++) {
      seconds.add(loadUrl(url));
      loadBlankPage();
    }
    return Measurement.computeMedian(seconds);
  }

  private void measureLoadTimes() throws IOException, InterruptedException {
    try (TrainingProcess run =
        new TrainingProcess(context, Workload.DQN64, "replay.samples_per_insert=0.1")) {
      run.sendSteps(EPISODE_COUNT, 1);
      run.awaitProgress(progress -> progress.getEpisodes() == EPISODE_COUNT);
      context
          .results()
          .recordValue(
              "The page of a live run, from the request until it is drawn",
              "s",
              measureMedianLoadTime(run.getDashboardUrl()));

      Path report = run.getOutputDirectory().resolve("early.html");
      long start = System.nanoTime();
      context.runFreshetJson("report", run.getOutputDirectory(), "--out", report);
      double writeSeconds = BenchmarkContext.secondsSince(start);
      context
          .results()
          .recordValue("Writing a report from the log", "s", writeSeconds)
          .recordValue(
              "Opening that report", "s", measureMedianLoadTime(report.toUri().toString()));

      String port = String.valueOf(PortAllocator.findFreePort());
      start = System.nanoTime();
      Process dashboard =
          context
              .buildFreshetCommand(
                  List.of("dashboard", "--kafka", run.getBootstrapServers(), "--port", port))
              .start();
      try {
        loadUrl(requireNonNull(dashboard.inputReader(UTF_8).readLine()));
        context
            .results()
            .recordValue(
                "`freshet dashboard`, from the command until all is drawn",
                "s",
                BenchmarkContext.secondsSince(start));
      } finally {
        dashboard.destroyForcibly().waitFor();
      }
    }
  }

  private void measureLearnerOverhead() throws IOException, InterruptedException {
    try (TrainingProcess run =
        new TrainingProcess(
            context, Workload.DQN64, "replay.capacity=5000", "replay.min_size=5000")) {
      run.sendSteps(24_000_000);
      run.measureUpdateRate(Duration.ofSeconds(20));
      List<Double> overheads = new ArrayList<>();
      for (int pair = 0; pair < PAIR_COUNT; pair++) {
        double baselineRate = run.measureUpdateRate(MEASUREMENT_DURATION);
        loadUrl(run.getDashboardUrl());
        Thread.sleep(500);
        overheads.add(100 * Math.log(baselineRate / run.measureUpdateRate(MEASUREMENT_DURATION)));
        loadBlankPage();
        Thread.sleep(500);
      }
      context.results().recordMeanPercent("Updates that an open page costs", overheads);
    }
  }

  @Override
  public void close() throws InterruptedException {
    browserInput.close();
    browser.waitFor();
  }
}
