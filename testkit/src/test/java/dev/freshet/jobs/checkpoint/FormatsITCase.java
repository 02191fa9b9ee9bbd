package dev.freshet.jobs.checkpoint;

import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.client.Topics;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.LedgerCounts;
import dev.freshet.schemas.wire.Outcome;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import dev.freshet.testkit.Await;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.TestRecords;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.apache.flink.util.FileUtils;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.junit.jupiter.api.Test;

/**
 * Reads data that was stored in format version 1. Never regenerate the fixtures: a change that
 * breaks one of these tests needs a reader for the old format.
 */
class FormatsITCase {
  private static final Path FIXTURES = Path.of("src/test/resources/formats-v1");

  static final List<LearnerConfig> CONFIGS =
      List.of(
          TestRecords.createConfig(
              "policy=dqn",
              "replay.selector=prioritized",
              "algorithm.normalize_observations=true",
              "checkpoints.interval=200ms"),
          TestRecords.createConfig(
              "policy=sac", "algorithm.name=sac", "action={low: [0], high: [1]}"));

  /** Uses a fixed timestamp, because the savepoint identifies its log by record timestamps. */
  static void sendSession(Topics topics, String session) {
    Stream<Chunk> chunks =
        CONFIGS.stream()
            .flatMap(config ->
                TestRecords.generateChunks(config, session, 80, OptionalLong.empty()).stream());
    TestRecords.writeRecords(
        topics, topics.transitions(), session, 1, chunks.map(Chunk::encode).toList());
  }

  private static LearnerConfig readJournaledConfig(Topics topics, String policy) {
    return TestRecords.readRecords(topics, topics.journal()).stream()
        .filter(record -> record.key().equals(policy))
        .findFirst()
        .map(record -> AvroCodec.JOURNAL_PAGE.decode(record.value()).getOpening().getConfig())
        .map(LearnerConfig::parse)
        .orElseThrow();
  }

  private static byte[] readFixture(String name) throws IOException {
    return Files.readAllBytes(FIXTURES.resolve(name));
  }

  /**
   * In the savepoint, each policy has processed sessions "first" and "second". Between them, "dqn"
   * was saved as "early", was pinned to that version, and had its update rate doubled.
   */
  @Test
  void restoresVersion1SavepointAndContinuesTraining() throws Exception {
    Topics topics = new Topics(allocateTopics().kafka(), "fixture");
    // As in the first release, these topics keep the producer's timestamps until the job starts.
    try (Admin admin = topics.kafka().createAdmin(Await.DEFAULT_TIMEOUT)) {
      admin
          .createTopics(
              Stream.of(topics.transitions(), topics.control())
                  .map(name -> new NewTopic(name, 1, (short) 1))
                  .toList())
          .all()
          .get();
    }
    sendSession(topics, "first");
    sendSession(topics, "second");
    TestRecords.writeRecords(
        topics, topics.control(), "dqn", 1, Collections.nCopies(5, readFixture("command.avro")));
    Path checkpoints = createTempDirectory();
    FileUtils.copy(
        new org.apache.flink.core.fs.Path(FIXTURES.resolve("savepoint").toString()),
        new org.apache.flink.core.fs.Path(checkpoints.resolve("chk-1").toString()),
        false);

    try (JobHarness harness =
            JobHarness.builder(CONFIGS).topics(topics).checkpointDirectory(checkpoints).start();
        ControlClient control = new ControlClient(topics, "dqn")) {
      assertThat(harness.awaitIdle("dqn", 160).getPinned()).isEqualTo(16);
      assertThat(harness.fetchLatestWeights("dqn")).isEqualTo(readFixture("early.safetensors"));
      control.executeCommand(Verb.UNPIN, "", Await.DEFAULT_TIMEOUT);
      assertThat(harness.fetchLatestWeights("dqn")).isEqualTo(readFixture("dqn.safetensors"));
      assertThat(harness.fetchLatestWeights("sac")).isEqualTo(readFixture("sac.safetensors"));

      sendSession(topics, "first");
      sendSession(topics, "third");
      for (String policy : List.of("dqn", "sac")) {
        assertThat(harness.awaitIdle(policy, 320))
            .returns(new LedgerCounts(320L, 240L, 0L, 80L, 0L, 0L, 0L, 0L, 0L), Progress::getLedger)
            .returns(240L, Progress::getReplaySize)
            .returns(6L, Progress::getEpisodes)
            .returns(policy.equals("dqn") ? 96L : 56L, Progress::getVersion);
      }
      assertThat(control.executeCommand(Verb.ROLLBACK, "early", Await.DEFAULT_TIMEOUT).getOutcome())
          .isEqualTo(Outcome.APPLIED);
      assertThat(CONFIGS.getFirst().values()).containsEntry("algorithm.loss", "mse");
      assertThat(readJournaledConfig(topics, "dqn").values())
          .as("the savepoint's run keeps the previous defaults")
          .containsEntry("algorithm.loss", "huber")
          .containsEntry("replay.importance_exponent", "0.4");
    }
  }

  @Test
  void decodesEveryVersion1RecordType() throws IOException {
    Map<String, AvroCodec<?>> codecs =
        Map.ofEntries(
            Map.entry("answer", AvroCodec.ANSWER),
            Map.entry("command", AvroCodec.COMMAND),
            Map.entry("credit", AvroCodec.CREDIT),
            Map.entry("dead-letter", AvroCodec.DEAD_LETTER),
            Map.entry("episode", AvroCodec.EPISODE),
            Map.entry("import-mark", AvroCodec.IMPORT_MARK),
            Map.entry("join-counts", AvroCodec.JOIN_COUNTS),
            Map.entry("journal-page", AvroCodec.JOURNAL_PAGE),
            Map.entry("load", AvroCodec.LOAD),
            Map.entry("progress", AvroCodec.PROGRESS),
            Map.entry("routed", AvroCodec.ROUTED),
            Map.entry("vitals", AvroCodec.VITALS));
    ObjectMapper json = new ObjectMapper();
    JsonNode written = json.readTree(readFixture("records.json"));
    for (Map.Entry<String, AvroCodec<?>> codec : codecs.entrySet()) {
      JsonNode read =
          json.readTree(codec.getValue().decode(readFixture(codec.getKey() + ".avro")).toString());
      assertThat(read.properties()).containsAll(written.get(codec.getKey()).properties());
    }
  }
}
