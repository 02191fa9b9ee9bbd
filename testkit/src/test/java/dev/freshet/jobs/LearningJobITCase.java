package dev.freshet.jobs;

import static dev.freshet.testkit.Await.waitUntil;
import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.Client;
import dev.freshet.client.Topics;
import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.client.admin.LearnerStatus;
import dev.freshet.environments.Simulators;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.LedgerCounts;
import dev.freshet.testkit.Await;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.TestRecords;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalLong;
import java.util.Properties;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.Test;

class LearningJobITCase {
  @Test
  void countsStaleStepsAndNeverSamplesThem() throws Exception {
    LearnerConfig config = TestRecords.createConfig("staleness.max_lag=50");
    List<Chunk> before = TestRecords.generateChunks("before", 400);
    List<Chunk> stale = TestRecords.generateChunks("p", "stale", 80, OptionalLong.of(96 - 51));
    List<Chunk> atLagLimit = TestRecords.generateChunks("p", "fresh", 8, OptionalLong.of(96 - 50));
    List<Chunk> after = TestRecords.generateChunks("after", 400);
    List<Chunk> all = Stream.of(before, stale, atLagLimit, after).flatMap(List::stream).toList();
    try (JobHarness harness = new JobHarness(config)) {
      TestRecords.sendChunks(harness.topics, all);

      assertThat(harness.awaitIdle(888).getLedger())
          .isEqualTo(new LedgerCounts(888L, 808L, 80L, 0L, 0L, 0L, 0L, 0L, 0L));
      assertThat(harness.fetchLatestWeights("p"))
          .isEqualTo(
              TestRecords.trainReferencePolicy(
                  config, Stream.of(before, atLagLimit, after).flatMap(List::stream).toList()))
          .isNotEqualTo(
              TestRecords.trainReferencePolicy(
                  TestRecords.createConfig("staleness.max_lag=none"), all));
    }
  }

  @Test
  void deadLettersInvalidRecordsAndContinues() throws Exception {
    Chunk nanChunk = TestRecords.generateChunks("poisoned", 8).get(0);
    nanChunk.getColumnBuffer(Column.REWARD).putFloat(Float.NaN);
    List<Chunk> validChunks = TestRecords.generateChunks("good", 80);
    try (JobHarness harness = new JobHarness(TestRecords.createConfig())) {
      TestRecords.writeRecords(
          harness.topics,
          harness.topics.transitions(),
          "key",
          Arrays.asList(
              "{\"reward\": 1}".getBytes(UTF_8),
              null,
              nanChunk.encode(),
              TestRecords.generateChunks("other", "s", 8, OptionalLong.empty()).get(0).encode()));
      TestRecords.sendChunks(harness.topics, validChunks);

      assertThat(harness.awaitIdle(88).getLedger())
          .isEqualTo(new LedgerCounts(88L, 80L, 0L, 0L, 8L, 0L, 2L, 1L, 0L));
      assertThat(harness.fetchLatestWeights("p"))
          .isEqualTo(TestRecords.trainReferencePolicy(TestRecords.createConfig(), validChunks));
      assertThat(TestRecords.readRecords(harness.topics, harness.topics.deadLetters()))
          .map(record -> AvroCodec.DEAD_LETTER.decode(record.value()))
          .map(deadLetter -> deadLetter.getOffset() + ": " + deadLetter.getReason())
          .containsExactly(
              "0: the record is not in Avro's single-object encoding",
              "1: the record is not in Avro's single-object encoding",
              "2: row 0: reward is NaN; expected a finite number",
              "3: policy \"other\" is not one of [p]");
    }
  }

  @Test
  void readsOnlyCommittedStepsAndExcludesTransactionMarkersFromBacklog() throws Exception {
    try (JobHarness harness = new JobHarness(TestRecords.createConfig())) {
      Properties properties = harness.topics.kafka().createProducerProperties();
      properties.put(ProducerConfig.TRANSACTIONAL_ID_CONFIG, harness.topics.prefix());
      try (Producer<String, byte[]> producer =
          new KafkaProducer<>(properties, new StringSerializer(), new ByteArraySerializer())) {
        producer.initTransactions();
        for (String session : List.of("aborted", "committed")) {
          producer.beginTransaction();
          producer
              .send(
                  new ProducerRecord<>(
                      harness.topics.transitions(),
                      TestRecords.generateChunks(session, session.length()).get(0).encode()))
              .get();
          if (session.equals("aborted")) {
            producer.abortTransaction();
          } else {
            producer.commitTransaction();
          }
        }
      }

      assertThat(harness.awaitIdle(8).getLedger().getReceived()).isEqualTo(8);
      assertThat(LearnerStatus.readOnce(harness.topics, "p").backlog()).isZero();
    }
  }

  @Test
  void weightsTopicCompactionRetainsLatestWeights() throws Exception {
    try (JobHarness harness =
        new JobHarness(TestRecords.createConfig("weights.publish_interval=1ms"))) {
      List<Chunk> sent = new ArrayList<>();
      Await.withDefaults()
          .pollInterval(Duration.ofMillis(200))
          .until(
              () -> {
                List<Chunk> more = TestRecords.generateChunks("s" + sent.size(), 40);
                sent.addAll(more);
                TestRecords.sendChunks(harness.topics, more);
                return TestRecords.readRecords(harness.topics, harness.topics.weights());
              },
              retained -> !retained.isEmpty() && retained.get(0).offset() >= 10);

      harness.awaitIdle(8L * sent.size());
      assertThat(harness.fetchLatestWeights("p"))
          .isEqualTo(TestRecords.trainReferencePolicy(TestRecords.createConfig(), sent));
    }
  }

  @Test
  void simulatorsStartedBeforeJobProduceNoStaleSteps() throws Exception {
    LearnerConfig config =
        TestRecords.createConfig("env=CartPole-v1", "replay.samples_per_insert=8");
    Topics topics = allocateTopics();
    try (Simulators actors = new Simulators(config.general(), topics, 8, 0, 8_000);
        JobHarness harness = JobHarness.builder(config).topics(topics).start()) {
      assertThat(harness.awaitIdle(8_000).getLedger())
          .isEqualTo(new LedgerCounts(8_000L, 8_000L, 0L, 0L, 0L, 0L, 0L, 0L, 0L));
      assertThat(actors.getStepCount()).isEqualTo(8_000);
    }
  }

  @Test
  void delivers64MegabyteWeightsToActor() throws Exception {
    LearnerConfig config =
        TestRecords.createConfig(
            "algorithm.network.hidden=[4096, 4096]", "checkpoints.interval=1h");
    try (JobHarness harness = new JobHarness(config);
        Client client = new Client(harness.topics, "p")) {
      TestRecords.sendChunks(harness.topics, TestRecords.generateChunks("s", 24));
      waitUntil(() -> client.getPolicy().filter(policy -> policy.version() == 2).isPresent());
      assertThat(WeightsSubscriber.readLatestWeights(harness.topics, "p").orElseThrow().length)
          .isGreaterThan(64 << 20);
    }
  }
}
