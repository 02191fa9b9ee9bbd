package dev.freshet.benchmarks.learner;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.Contender;
import dev.freshet.benchmarks.harness.PolicySteps;
import dev.freshet.benchmarks.harness.StepSource;
import dev.freshet.benchmarks.harness.SubprocessContender;
import dev.freshet.benchmarks.harness.SyntheticChunks;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.environments.Environments;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.policy.Policy;
import dev.freshet.schemas.chunk.Chunk;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;

/** A {@link Learner} without Kafka or Flink, in the process of a {@link SubprocessContender}. */
public final class BareLearner {
  /** It has far less code to compile than a job. */
  private static final double WARM_UP_FRACTION = 0.5;

  private static final int STEPS_PER_SESSION = 1024;

  private final Learner learner;
  private final StepSource steps;
  private final Deque<Chunk> chunks = new ArrayDeque<>();

  private BareLearner(Learner learner, StepSource steps) {
    this.learner = learner;
    this.steps = steps;
  }

  /**
   * Starts a process that trains with {@code config} on the steps of its environment, or else of
   * {@code workload}.
   */
  public static Contender start(BenchmarkContext context, LearnerConfig config, Workload workload)
      throws IOException {
    Path file =
        Files.writeString(context.createTempDirectory().resolve("bare.yaml"), config.yaml());
    return new SubprocessContender(
        context.buildJavaCommand(
            BareLearner.class,
            file.toString(),
            workload.name(),
            context.tempDirectory().toString()),
        WARM_UP_FRACTION);
  }

  /** Arguments: the config file, the workload, and the directory of the workload's input files. */
  public static void main(String[] arguments) throws IOException {
    LearnerConfig config = LearnerConfig.parse(Files.readString(Path.of(arguments[0])));
    Workload workload = Workload.valueOf(arguments[1]);
    try (Learner learner = new Learner(config);
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8))) {
      // The kernels' speed depends on the data, so a config with an environment gets its steps.
      StepSource steps =
          config.general().env().isPresent()
              ? new PolicySteps(
                  Environments.create(config.general().env().get()),
                  () -> new Policy(learner.exportPolicy()))
              : workload.openSteps(Path.of(arguments[2]), config.general().spaces());
      BareLearner bare = new BareLearner(learner, steps);
      SyntheticChunks.generateChunks(
          config.general(), steps, config.replay().minSize(), bare::insertChunk);
      while (learner.getUpdateAttempts() < workload.getMinWarmUpUpdates()) {
        var _ = bare.measureUpdateRate(0);
      }
      System.out.println("ready");
      requests
          .lines()
          .forEach(line -> System.out.println(bare.measureUpdateRate(Double.parseDouble(line))));
    }
  }

  /** Includes the time to insert steps, but not the time to generate them. */
  private double measureUpdateRate(double seconds) {
    long updateCount = 0;
    long start = System.nanoTime();
    while (updateCount == 0 || BenchmarkContext.secondsSince(start) < seconds) {
      if (learner.hasPendingUpdates()) {
        learner.runUpdate();
        updateCount++;
      } else if (chunks.isEmpty()) {
        long generationStart = System.nanoTime();
        SyntheticChunks.generateChunks(
            learner.getConfig().general(), steps, STEPS_PER_SESSION, chunks::add);
        start += System.nanoTime() - generationStart;
      } else {
        insertChunk(chunks.pop());
      }
    }
    return (double) updateCount / BenchmarkContext.secondsSince(start);
  }

  private void insertChunk(Chunk chunk) {
    learner.processInput(new LearnerInput.ChunkInput(new LearnerInput.Position(0, 0), chunk, true));
  }
}
