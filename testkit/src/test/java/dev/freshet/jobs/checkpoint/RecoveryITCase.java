package dev.freshet.jobs.checkpoint;

import static dev.freshet.testkit.Await.waitUntil;
import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.broker.PortAllocator;
import dev.freshet.client.Topics;
import dev.freshet.environments.Simulators;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.LedgerCounts;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.TestRecords;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Function;
import org.junit.jupiter.api.Test;

class RecoveryITCase {
  private static LedgerCounts createAllAdmittedCounts(long steps) {
    return new LedgerCounts(steps, steps, 0L, 0L, 0L, 0L, 0L, 0L, 0L);
  }

  private record TrainingResult(LedgerCounts counts, long version, String weights) {}

  private static TrainingResult trainWithFailovers(List<Chunk> log, int failureCount)
      throws Exception {
    LearnerConfig config =
        TestRecords.createConfig(
            "checkpoints.interval=200ms",
            "replay.selector=prioritized",
            "replay.samples_per_insert=8",
            "algorithm.n_step=3");
    long steps = 8L * log.size();
    try (JobHarness harness = new JobHarness(config)) {
      TestRecords.sendChunks(harness.topics, log);
      long started = 0;
      for (int kill = 0; kill < failureCount; kill++) {
        long previousStartTime = started;
        Progress restored = harness.await(p -> p.getStarted() > previousStartTime);
        Progress last = harness.await(p -> p.getUpdates() > restored.getUpdates() + 200);
        assertThat(last.getLedger().getReceived())
            .as("the failure occurs before the end of the log")
            .isLessThan(steps);
        started = last.getStarted();
        harness.restartTaskManager();
      }
      long lastKilled = started;
      harness.await(p -> p.getStarted() > lastKilled);
      Progress end = harness.awaitIdle(steps);
      return new TrainingResult(
          end.getLedger(),
          end.getVersion(),
          HexFormat.of().formatHex(harness.fetchLatestWeights("p")));
    }
  }

  @Test
  void producesIdenticalWeightsAfterFiveTaskManagerFailures() throws Exception {
    List<Chunk> log = new ArrayList<>();
    for (int session = 0; session < 100; session++) {
      List<Chunk> chunks =
          TestRecords.generateChunks(
              "p",
              "s" + session,
              800,
              session % 10 == 9 ? OptionalLong.of(0) : OptionalLong.empty());
      chunks.get(3).getColumnBuffer(Column.REWARD).putFloat(Float.NaN);
      log.addAll(chunks);
      log.add(chunks.get(0));
    }

    TrainingResult uninterrupted = trainWithFailovers(log, 0);

    assertThat(uninterrupted.counts())
        .isEqualTo(new LedgerCounts(80_800L, 71_280L, 7_920L, 800L, 800L, 0L, 0L, 0L, 0L));
    assertThat(trainWithFailovers(log, 5)).isEqualTo(uninterrupted);
  }

  @Test
  void losesNoStepsOnBrokerRestart() throws Exception {
    LearnerConfig config =
        TestRecords.createConfig(
            "env=CartPole-v1",
            "checkpoints.interval=500ms",
            "staleness.max_lag=none",
            "actors.hz=1000");
    Path log = createTempDirectory();
    int port = PortAllocator.findFreePort();
    EmbeddedKafka kafka = new EmbeddedKafka(log, port);
    Topics topics = new Topics(kafka.getAddress());
    try (JobHarness harness = JobHarness.builder(config).topics(topics).start()) {
      Simulators actors = new Simulators(config.general(), topics, 2, 0, Long.MAX_VALUE);
      try (actors) {
        harness.await(p -> p.getUpdates() > 100);
        kafka.close();
        long atOutage = actors.getStepCount();
        waitUntil(() -> actors.getStepCount() > atOutage + 1000);
        kafka = new EmbeddedKafka(log, port);
        long newer = actors.getStepCount() / 4;
        waitUntil(() -> actors.getPolicy().orElseThrow().version() > newer);
      }

      assertThat(harness.awaitIdle(actors.getStepCount()).getLedger())
          .isEqualTo(createAllAdmittedCounts(actors.getStepCount()));
      assertThat(harness.fetchLatestWeights("p"))
          .isEqualTo(
              TestRecords.trainReferencePolicy(
                  config,
                  TestRecords.readRecords(topics, topics.transitions()).stream()
                      .map(r -> Chunk.decode(r.value()))
                      .toList()));
    } finally {
      kafka.close();
    }
  }

  @Test
  void losesNoStepsOnRescale() throws Exception {
    List<String> policies = List.of("a", "b", "c", "d");

    List<LearnerConfig> configs =
        policies.stream()
            .map(p -> TestRecords.createConfig("policy=" + p, "replay.samples_per_insert=8"))
            .toList();
    Function<String, List<Chunk>> chunks =
        policy -> TestRecords.generateChunks(policy, policy, 8000, OptionalLong.empty());
    Topics topics = allocateTopics();
    Path checkpoints = createTempDirectory();
    try (JobHarness harness =
        JobHarness.builder(configs).topics(topics).checkpointDirectory(checkpoints).start()) {
      TestRecords.sendChunks(
          topics,
          policies.stream()
              .flatMap(p -> chunks.apply(p).stream())
              .sorted(Comparator.comparingLong(Chunk::sequence))
              .toList());
      harness.await("a", p -> p.getUpdates() > 100);
      harness.takeCheckpoint();
    }

    try (JobHarness harness =
        JobHarness.builder(configs)
            .topics(topics)
            .checkpointDirectory(checkpoints)
            .parallelism(2)
            .start()) {
      for (LearnerConfig config : configs) {
        String policy = config.general().policy();
        assertThat(harness.awaitIdle(policy, 8000).getLedger())
            .isEqualTo(createAllAdmittedCounts(8000));
        assertThat(harness.fetchLatestWeights(policy))
            .isEqualTo(TestRecords.trainReferencePolicy(config, chunks.apply(policy)));
      }
    }
    assertThat(TestRecords.readRecords(topics, topics.events()))
        .as("each learner started without state only once")
        .filteredOn(event -> AvroCodec.PROGRESS.canDecode(event.value()))
        .map(event -> AvroCodec.PROGRESS.decode(event.value()))
        .filteredOn(progress -> progress.getLedger().getReceived() == 0)
        .map(progress -> progress.getPolicy() + progress.getStarted())
        .satisfies(starts -> assertThat(Set.copyOf(starts)).hasSize(4));
  }
}
