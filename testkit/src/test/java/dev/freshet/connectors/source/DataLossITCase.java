package dev.freshet.connectors.source;

import static dev.freshet.testkit.Await.waitUntil;
import static dev.freshet.testkit.Await.waitUntilAsserted;
import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.client.Topics;
import dev.freshet.client.admin.HealthCheck;
import dev.freshet.client.admin.LearnerStatus;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.wire.LedgerCounts;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.TestRecords;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DataLossITCase {
  private final List<Chunk> chunks = TestRecords.generateChunks("s", 240);
  private final List<LearnerConfig> configs = List.of(TestRecords.createConfig());
  private Topics topics;
  private Path checkpoints;
  private Admin admin;

  @BeforeEach
  void checkpointAfterTenRecords() throws Exception {
    topics = allocateTopics();
    checkpoints = createTempDirectory();
    admin = Admin.create(Map.of("bootstrap.servers", topics.servers()));
    try (JobHarness harness =
        JobHarness.builder(configs).topics(topics).checkpointDirectory(checkpoints).start()) {
      TestRecords.sendChunks(topics, chunks.subList(0, 10));
      harness.awaitIdle(80);
      harness.takeCheckpoint();
    }
  }

  @AfterEach
  void closeAdmin() {
    admin.close();
  }

  private LedgerCounts assertRejectedThenAcceptDataLoss(String expectedMessage, long receivedSteps)
      throws Exception {
    try (JobHarness harness =
        JobHarness.builder(configs).topics(topics).checkpointDirectory(checkpoints).start()) {
      assertThatThrownBy(() -> harness.awaitIdle(receivedSteps))
          .hasMessageStartingWith(expectedMessage)
          .hasMessageContaining("--accept-data-loss");
    }
    try (JobHarness harness =
        JobHarness.builder(configs)
            .topics(topics)
            .checkpointDirectory(checkpoints)
            .acceptDataLoss()
            .start()) {
      return harness.awaitIdle(receivedSteps).getLedger();
    }
  }

  @Test
  void failsOnExpiredUnreadRecordsUnlessDataLossIsAccepted() throws Exception {
    TestRecords.sendChunks(topics, chunks.subList(10, 30));
    admin
        .deleteRecords(
            Map.of(new TopicPartition(topics.transitions(), 0), RecordsToDelete.beforeOffset(15)))
        .all()
        .get();

    assertThat(
            assertRejectedThenAcceptDataLoss(
                "5 records of " + topics.transitions() + "-0 expired", 200))
        .isEqualTo(new LedgerCounts(200L, 200L, 0L, 0L, 0L, 40L, 0L, 0L, 5L));
  }

  @Test
  void failsOnCheckpointAheadOfLogUnlessDataLossIsAccepted() throws Exception {
    replaceLog(chunks.subList(9, 12));

    assertThat(assertRejectedThenAcceptDataLoss("the checkpoint is 7 records ahead", 104))
        .isEqualTo(new LedgerCounts(104L, 96L, 0L, 8L, 0L, 0L, 0L, 0L, 7L));
  }

  @Test
  void failsOnReplacedLongerLogUnlessDataLossIsAccepted() throws Exception {
    replaceLog(chunks.subList(10, 30));

    assertThat(
            assertRejectedThenAcceptDataLoss("the checkpoint's last record is no longer in", 240))
        .isEqualTo(new LedgerCounts(240L, 240L, 0L, 0L, 0L, 0L, 0L, 0L, 1L));
  }

  private void replaceLog(List<Chunk> contents) throws Exception {
    admin.deleteTopics(List.of(topics.transitions())).all().get();
    admin.createTopics(List.of(new NewTopic(topics.transitions(), 1, (short) 1))).all().get();
    TestRecords.sendChunks(topics, contents);
  }

  @ParameterizedTest
  @ValueSource(strings = {"retention.ms", "retention.bytes"})
  void statusWarnsBeforeRetentionDeletesUncheckpointedRecords(String key) throws Exception {
    try (JobHarness harness =
        JobHarness.builder(TestRecords.createConfig("checkpoints.interval=1h"))
            .topics(topics)
            .checkpointDirectory(checkpoints)
            .start()) {
      AlterConfigOp limit =
          new AlterConfigOp(new ConfigEntry(key, "4000"), AlterConfigOp.OpType.SET);
      admin
          .incrementalAlterConfigs(
              Map.of(
                  new ConfigResource(ConfigResource.Type.TOPIC, topics.transitions()),
                  List.of(limit)))
          .all()
          .get();
      TestRecords.sendChunks(topics, chunks.subList(10, 30));
      harness.awaitIdle(240);

      waitUntilAsserted(() ->
          assertThat(LearnerStatus.readOnce(topics, "p").warnings().get(HealthCheck.RETENTION))
              .contains(key));
      harness.takeCheckpoint();
      waitUntil(() -> LearnerStatus.readOnce(topics, "p").warnings().isEmpty());
    }
  }
}
