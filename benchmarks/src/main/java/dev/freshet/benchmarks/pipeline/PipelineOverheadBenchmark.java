package dev.freshet.benchmarks.pipeline;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.Contender;
import dev.freshet.benchmarks.harness.RateComparison;
import dev.freshet.benchmarks.harness.SuspendedContender;
import dev.freshet.benchmarks.harness.TrainingProcess;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.benchmarks.learner.BareLearner;
import dev.freshet.environments.Environments;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.config.ConfigFile;
import dev.freshet.schemas.wire.Verb;
import java.io.IOException;
import java.time.Duration;
import java.util.List;

/**
 * Compares the update rate of {@code freshet train}, with its built-in actor, to that of a
 * standalone {@link Learner}, in interleaved trials.
 */
public final class PipelineOverheadBenchmark {
  private PipelineOverheadBenchmark() {}

  /** A job with an actor, which is paused between rounds. */
  private record PipelineContender(TrainingProcess run) implements Contender {
    /** The time that the actor needs to refill the pipeline after a pause. */
    private static final Duration RESUME_DURATION = Duration.ofMillis(500);

    @Override
    public void awaitReady() {
      // The constructor of TrainingProcess has waited.
    }

    @Override
    public void warmUp(Duration duration) throws InterruptedException {
      // The actor's code also needs compiling.
      var _ = measureUpdateRate(duration.multipliedBy(3).dividedBy(2));
    }

    @Override
    public double measureUpdateRate(Duration duration) throws InterruptedException {
      long pausedUpdates = run.awaitProgress(_ -> true).getUpdates();
      run.executeCommand(Verb.RESUME);
      long resumedMillis = System.currentTimeMillis();
      run.awaitProgress(progress ->
          progress.getUpdates() > pausedUpdates
              && progress.getTime() >= resumedMillis + RESUME_DURATION.toMillis());
      double rate = run.measureUpdateRate(duration);
      run.executeCommand(Verb.PAUSE);
      return rate;
    }

    @Override
    public void stop() throws InterruptedException {
      run.close();
    }
  }

  public static void runSac(BenchmarkContext context) throws IOException, InterruptedException {
    compareWithBareLearner(
        context,
        Workload.SAC,
        "Pendulum-v1",
        "{name: sac, batch_size: 256, network: {hidden: [256, 256]}}");
  }

  public static void runDqn(BenchmarkContext context) throws IOException, InterruptedException {
    compareWithBareLearner(
        context,
        Workload.DQN64,
        "CartPole-v1",
        "{name: dqn, batch_size: 64, network: {hidden: [64, 64]}}");
  }

  private static void compareWithBareLearner(
      BenchmarkContext context, Workload workload, String env, String algorithm)
      throws IOException, InterruptedException {
    String pipeline = workload.getTitle() + " on " + env + ": whole loop";
    String bare = workload.getTitle() + " on " + env + ": bare learner";
    try (RateComparison comparison = new RateComparison(context)) {
      for (int threadCount : context.options().getThreadCounts()) {
        LearnerConfig config =
            LearnerConfig.read(
                ConfigFile.parse(
                    "config",
                    "{policy: bench, device: cpu, env: %s, algorithm: %s}"
                        .formatted(env, algorithm),
                    List.of("threads=" + threadCount)),
                Environments.spaces());
        TrainingProcess run = new TrainingProcess(context, "", config);
        comparison.addContender(
            pipeline, threadCount, new SuspendedContender(new PipelineContender(run), run));
        run.executeCommand(Verb.PAUSE);
        comparison.addContender(bare, threadCount, BareLearner.start(context, config, workload));
      }
      comparison.measureRates();
      double percentage = 100 * comparison.findBestRate(pipeline) / comparison.findBestRate(bare);
      context.results().recordValue(pipeline, "Of the bare learner", "%", percentage);
    }
  }
}
