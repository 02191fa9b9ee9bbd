package dev.freshet.benchmarks.micro;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.Workload;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.replay.ReplayBuffer;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeSet;
import java.util.random.RandomGenerator;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jol.info.GraphLayout;

/**
 * Measures a full prioritized replay buffer: its rate of sampling with priority updates, and its
 * memory use.
 */
@State(Scope.Thread)
public class ReplaySamplingBenchmark {
  @Param({"100000", "1000000", "10000000"})
  int stepCount;

  private final RandomGenerator random = new SplittableRandom(0);

  @SuppressWarnings("NullAway.Init") // Set by fillBuffer.
  private ReplayBuffer buffer;

  public static void run(BenchmarkContext context) throws RunnerException {
    Set<Integer> stepCounts = new TreeSet<>();
    JmhRunner.runClass(
        context,
        ReplaySamplingBenchmark.class,
        "stepCount",
        (steps, rate) -> {
          stepCounts.add(Integer.parseInt(steps));
          context
              .results()
              .recordValue(formatSubject(Integer.parseInt(steps)), "Sampling", "batches/s", rate);
        });
    for (int stepCount : stepCounts) {
      ReplayBuffer buffer = createBuffer(stepCount, context.tempDirectory());
      double bytes = (double) GraphLayout.parseInstance(buffer).totalSize() / buffer.size();
      context.results().recordValue(formatSubject(stepCount), "Memory", "bytes/step", bytes);
    }
  }

  private static String formatSubject(int stepCount) {
    return String.format(Locale.ROOT, "%,d stored steps", stepCount);
  }

  private static ReplayBuffer createBuffer(int stepCount, Path directory) {
    LearnerConfig config =
        Workload.SAC.createConfig("replay.capacity=" + stepCount, "replay.selector=prioritized");
    return ReplayFixtures.createFilledBuffer(config, stepCount * 3 / 2, directory);
  }

  @Setup
  public void fillBuffer() {
    buffer = createBuffer(stepCount, ReplayFixtures.getTempDirectory());
  }

  @Benchmark
  public void sampleAndUpdatePriorities() {
    float[] tdErrors = new float[buffer.sampleBatch(random).getRowCount()];
    for (int row = 0; row < tdErrors.length; row++) {
      tdErrors[row] = random.nextFloat();
    }
    buffer.updatePriorities(() -> tdErrors);
  }
}
