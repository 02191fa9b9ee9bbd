package dev.freshet.jobs;

import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.client.Topics;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.client.admin.LearnerStatus;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import dev.freshet.testkit.Await;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.TestRecords;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class MultiPolicyITCase {
  private static final int STEPS = 800;

  private static LearnerConfig createConfig(int index) {
    String policy = "policy=p" + index;
    return switch (index % 3) {
      case 0 -> TestRecords.createConfig(policy);
      case 1 ->
          TestRecords.createConfig(policy, "algorithm.name=sac", "action={low: [0], high: [1]}");
      default -> TestRecords.createConfig(policy, "algorithm.name=bc");
    };
  }

  private static List<LearnerConfig> createConfigs(int from, int to) {
    return IntStream.range(from, to).mapToObj(MultiPolicyITCase::createConfig).toList();
  }

  private static List<Chunk> generateChunks(LearnerConfig config, String session) {
    return TestRecords.generateChunks(config, session, STEPS, OptionalLong.empty());
  }

  private static void sendChunks(Topics topics, LearnerConfig config, List<Chunk> chunks) {
    TestRecords.writeRecords(
        topics,
        topics.transitions(),
        config.general().policy(),
        chunks.stream().map(Chunk::encode).toList());
  }

  private static void assertMatchesReferenceLearner(
      JobHarness harness, LearnerConfig config, String... sessions) {
    String policy = config.general().policy();
    List<Chunk> chunks =
        Stream.of(sessions).flatMap(session -> generateChunks(config, session).stream()).toList();
    assertThat(harness.awaitIdle(policy, 8L * chunks.size()).getUpdates()).isGreaterThan(100);
    assertThat(harness.fetchLatestWeights(policy))
        .as(policy)
        .isEqualTo(TestRecords.trainReferencePolicy(config, chunks));
  }

  @Test
  void isolatesPoliciesFromDivergedAndBusyPolicies() throws Exception {
    LearnerConfig diverging =
        TestRecords.createConfig(
            "policy=diverging",
            "algorithm.name=sac",
            "action={low: [0], high: [1]}",
            "topics.partitions=3");
    LearnerConfig busy = TestRecords.createConfig("policy=busy");
    List<LearnerConfig> healthy = createConfigs(0, 8);
    try (JobHarness harness =
            JobHarness.builder(Stream.concat(healthy.stream(), Stream.of(diverging, busy)).toList())
                .parallelism(2)
                .start();
        ControlClient control = new ControlClient(harness.topics, "busy")) {
      sendChunks(harness.topics, busy, generateChunks(busy, "s"));
      harness.awaitIdle("busy", STEPS);
      control.submitCommand(Verb.TRAIN, "1000000000");
      harness.await("busy", p -> p.getOrdered() > 0);
      sendChunks(harness.topics, busy, generateChunks(busy, "waiting"));

      List<Chunk> divergingChunks = generateChunks(diverging, "s");
      divergingChunks.forEach(chunk ->
          chunk
              .getColumnBuffer(Column.REWARD)
              .putFloat(chunk.sequence() == 80 ? Float.NaN : 3e38f));
      sendChunks(harness.topics, diverging, divergingChunks);
      healthy.forEach(config -> sendChunks(harness.topics, config, generateChunks(config, "s")));

      healthy.forEach(config -> assertMatchesReferenceLearner(harness, config, "s"));
      Progress diverged = harness.awaitIdle("diverging", STEPS);
      assertThat(diverged.getSkipped()).isPositive();
      assertThat(diverged.getLedger().getInvalid()).isEqualTo(8);
      Await.withDefaults()
          .alias("records of other policies do not count as backlog")
          .until(() -> LearnerStatus.readOnce(harness.topics, "p0").backlog() == 0);
      assertThat(LearnerStatus.readOnce(harness.topics, "busy").backlog())
          .isGreaterThanOrEqualTo(STEPS / 8);
    }
  }

  /** If the operator processed one record for each timer tick, this would take ten minutes. */
  @Test
  void busyLearnerDoesNotBlockOtherPolicysRecords() throws Exception {
    LearnerConfig busy = TestRecords.createConfig("policy=busy");
    try (JobHarness harness =
            JobHarness.builder(
                    List.of(busy, TestRecords.createConfig("replay.samples_per_insert=0")))
                .start();
        ControlClient control = new ControlClient(harness.topics, "busy")) {
      sendChunks(harness.topics, busy, generateChunks(busy, "s"));
      harness.awaitIdle("busy", STEPS);
      control.submitCommand(Verb.TRAIN, "1000000000");
      long before = harness.await("busy", p -> p.getOrdered() > 0).getUpdates();
      TestRecords.sendChunks(harness.topics, TestRecords.generateChunks("flood", 240_000));
      assertThat(harness.awaitIdle("p", 240_000).getLedger().getAdmitted()).isEqualTo(240_000);
      assertThat(harness.await("busy", p -> p.getOrdered() > 0).getUpdates()).isGreaterThan(before);
    }
  }

  @Test
  void addsAndRemovesPoliciesWithoutAffectingOthers() throws Exception {
    Topics topics = allocateTopics();
    Path checkpoints = createTempDirectory();
    try (JobHarness harness =
        JobHarness.builder(createConfigs(0, 3))
            .topics(topics)
            .checkpointDirectory(checkpoints)
            .parallelism(2)
            .start()) {
      createConfigs(0, 3)
          .forEach(config -> sendChunks(topics, config, generateChunks(config, "first")));
      createConfigs(0, 3)
          .forEach(config -> assertMatchesReferenceLearner(harness, config, "first"));
    }
    try (JobHarness harness =
        JobHarness.builder(createConfigs(1, 4))
            .topics(topics)
            .checkpointDirectory(checkpoints)
            .parallelism(2)
            .start()) {
      createConfigs(1, 4)
          .forEach(config -> sendChunks(topics, config, generateChunks(config, "second")));
      createConfigs(1, 3)
          .forEach(config -> assertMatchesReferenceLearner(harness, config, "first", "second"));
      assertMatchesReferenceLearner(harness, createConfig(3), "second");
    }
    try (JobHarness harness =
        JobHarness.builder(createConfigs(0, 4))
            .topics(topics)
            .checkpointDirectory(checkpoints)
            .parallelism(2)
            .start()) {
      assertThatThrownBy(() -> harness.await("p0", _ -> true))
          .hasMessageContaining("has weights for policy p0, and this job has no state for it");
    }
  }

  @Test
  void rejectsSecondJobAndFencesSupersededJob() throws Exception {
    List<LearnerConfig> configs = List.of(TestRecords.createConfig());

    Topics topics = allocateTopics();
    try (JobHarness first = JobHarness.builder(configs).topics(topics).dedicatedCluster().start()) {
      first.takeCheckpoint();
      Path savepointDirectory = first.takeSavepoint();
      try (JobHarness second = JobHarness.builder(configs).topics(topics).start()) {
        assertThatThrownBy(() -> second.await(_ -> false))
            .hasMessageStartingWith("another job is publishing policy p");
      }
      first.checkAlive();
      first.stopTaskManager();
      try (JobHarness third =
          JobHarness.builder(configs)
              .topics(topics)
              .checkpointDirectory(savepointDirectory)
              .start()) {
        long submitted = System.currentTimeMillis();
        third.await(p -> p.getStarted() > submitted);
        first.startTaskManager();
        assertThatThrownBy(() -> first.await(_ -> false))
            .hasMessageStartingWith("a newer job has taken over policy p");

        TestRecords.writeRecords(
            topics,
            topics.control(),
            "p",
            List.of(
                AvroCodec.COMMAND.encode(new Command("p", "rival", Verb.CLAIM, "", List.of()))));
        assertThatThrownBy(() -> third.await(_ -> false))
            .hasMessageStartingWith("a newer job has taken over policy p");
      }
    }
  }
}
