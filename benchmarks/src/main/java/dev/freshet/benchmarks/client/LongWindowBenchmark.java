package dev.freshet.benchmarks.client;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.benchmarks.harness.TrainingProcess;
import dev.freshet.client.Topics;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.decision.RewardRecord;
import dev.freshet.schemas.wire.JoinCounts;
import dev.freshet.schemas.wire.Verb;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Measures the heap of a job whose join has a 24-hour window and 20 million pending decisions, and
 * counts the decisions and rewards that a restore loses. {@code --seconds} scales the count.
 */
public final class LongWindowBenchmark {
  private static final int DEFAULT_DECISION_COUNT = 20_000_000;
  private static final int DECISIONS_PER_REWARD = 10;

  /** Precedes every decision, so that the rewards are within the shortened window too. */
  private static final long REWARD_TIME_MILLIS = 1_000_000_000_000L;

  private static final Pattern HEAP_AFTER_COLLECTION = Pattern.compile("->(\\d+)M\\(");

  private LongWindowBenchmark() {}

  private static LearnerConfig createConfig(String window) {
    return LearnerConfig.parse(
        DecisionBenchmark.CONFIG,
        "join={window: " + window + ", grace: 1s, storage: disk}",
        "replay.capacity=10000",
        "replay.samples_per_insert=0.01");
  }

  /**
   * Kills the job after a checkpoint, restores it, and rewards every tenth decision. A second
   * restore, with a window of 1 s, then finalizes all decisions.
   */
  public static void run(BenchmarkContext context) throws IOException, InterruptedException {
    int decisionCount =
        (int) Math.round(DEFAULT_DECISION_COUNT * context.options().getDurationScale());
    int rewardCount = decisionCount / DECISIONS_PER_REWARD;
    LearnerConfig config = createConfig("24h");
    Path gcLogDirectory = context.createTempDirectory();
    String javaOptions =
        "-Xmx900m -XX:+ExitOnOutOfMemoryError -Xlog:gc:file=" + gcLogDirectory.resolve("%p.log");
    try (TrainingProcess run = new TrainingProcess(context, javaOptions, config)) {
      Topics topics = new Topics(run.getBootstrapServers());
      IntFunction<Chunk> decisions = DecisionBenchmark.createDecisionFactory(config);
      DecisionBenchmark.sendRecords(
          topics,
          IntStream.range(0, decisionCount).mapToObj(index -> decisions.apply(index).encode()));
      run.awaitJoinCounts(counts -> counts.getDecisions() >= decisionCount);
      run.executeCommand(Verb.CHECKPOINT);

      run.killAndResume(Duration.ZERO);
      run.awaitProgress(_ -> true);
      DecisionBenchmark.sendRecords(
          topics, IntStream.range(0, rewardCount).mapToObj(LongWindowBenchmark::encodeReward));
      long pendingCount =
          run.awaitJoinCounts(counts -> counts.getRewards() >= rewardCount).getPending();
      run.executeCommand(Verb.CHECKPOINT);

      run.writeConfig(createConfig("1s"));
      run.killAndResume(Duration.ZERO);
      JoinCounts end = run.awaitJoinCounts(counts -> counts.getPending() == 0);
      long finalizedCount = end.getJoined() + end.getDefaulted();
      long receivedCount =
          run.awaitProgress(progress -> progress.getLedger().getReceived() >= finalizedCount)
              .getLedger()
              .getReceived();
      context
          .results()
          .recordValue("Pending decisions after a restore", "", (double) pendingCount)
          .recordValue(
              "Largest heap after a garbage collection",
              "MiB",
              readMaxHeapMebibytes(gcLogDirectory))
          .recordValue(
              "Decisions that did not reach the learner",
              "",
              (double) (decisionCount - receivedCount))
          .recordValue(
              "Rewards that were not joined", "", (double) (rewardCount - end.getJoined()));
    }
  }

  private static byte[] encodeReward(int rewardIndex) {
    String id = DecisionBenchmark.toDecisionId(rewardIndex * DECISIONS_PER_REWARD);
    return new RewardRecord("bench", id, 1, Optional.of(REWARD_TIME_MILLIS), Optional.empty())
        .encode();
  }

  private static int readMaxHeapMebibytes(Path gcLogDirectory) throws IOException {
    StringBuilder text = new StringBuilder();
    try (Stream<Path> logs = Files.list(gcLogDirectory)) {
      for (Path log : logs.toList()) {
        text.append(Files.readString(log));
      }
    }
    return HEAP_AFTER_COLLECTION
        .matcher(text)
        .results()
        .mapToInt(match -> Integer.parseInt(match.group(1)))
        .max()
        .orElseThrow();
  }
}
