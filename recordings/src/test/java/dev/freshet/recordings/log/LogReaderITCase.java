package dev.freshet.recordings.log;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.client.Topics;
import dev.freshet.recordings.RecordRange;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.recordings.TopicRecording;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.Properties;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Reading through a broker and reading its segment files must return the same records. */
class LogReaderITCase {
  @TempDir static Path logDirectory;
  private static EmbeddedKafka kafka;
  private static Topics topics;

  static Stream<LogReader.Address> listLogAddresses() {
    return Stream.of(
        new LogReader.BrokerAddress(topics.kafka()),
        new LogReader.DirectoryAddress(logDirectory.toString()));
  }

  private static ProducerRecord<String, byte[]> createRecord(
      int partition, long second, String key) {
    return new ProducerRecord<>(
        topics.transitions(), partition, second * 1000, key, new byte[300_000]);
  }

  @AfterAll
  static void stopBroker() {
    kafka.close();
  }

  @BeforeAll
  static void writeRecords() throws Exception {
    kafka = new EmbeddedKafka(logDirectory, 0);
    topics = new Topics(kafka.getAddress());
    // Unlike a job's topic, this one keeps the producer's timestamps.
    try (Admin admin = topics.kafka().createAdmin(Duration.ofMinutes(1))) {
      admin.createTopics(List.of(new NewTopic(topics.transitions(), 2, (short) 1))).all().get();
    }
    Properties properties = topics.kafka().createProducerProperties();
    properties.put(ProducerConfig.TRANSACTIONAL_ID_CONFIG, topics.prefix());
    properties.put(ProducerConfig.MAX_BLOCK_MS_CONFIG, 60_000);
    try (Producer<String, byte[]> producer = topics.kafka().createProducer();
        Producer<String, byte[]> transactionalProducer =
            topics.kafka().createProducer(properties)) {
      for (int second = 1; second <= 6; second++) {
        producer.send(createRecord(1, second, "b" + second)).get();
        producer.send(createRecord(0, second * 2L, "a" + second * 2)).get();
      }
      transactionalProducer.initTransactions();
      transactionalProducer.beginTransaction();
      transactionalProducer.send(createRecord(1, 7, "aborted")).get();
      transactionalProducer.abortTransaction();
      transactionalProducer.beginTransaction();
      transactionalProducer.send(createRecord(1, 9, "b9")).get();
      transactionalProducer.commitTransaction();
    }
    // The commit marker is written asynchronously.
    Awaitility.await()
        .atMost(Duration.ofMinutes(2))
        .until(() ->
            readKeys(new LogReader.BrokerAddress(topics.kafka()), parseOffsets()).contains("b9"));
  }

  private static String readKeys(LogReader.Address address, RecordRange range) {
    try (LogReader log = address.open();
        Stream<StoredRecord> records =
            new TopicRecording(
                    address, topics.transitions(), range.resolveForTopic(log, topics.transitions()))
                .open()) {
      return records.map(StoredRecord::key).collect(Collectors.joining(" "));
    }
  }

  private static RecordRange parseOffsets(String... offsets) {
    return RecordRange.parse(List.of(offsets), Optional.empty(), Optional.empty());
  }

  @ParameterizedTest
  @MethodSource("listLogAddresses")
  void ordersCommittedRecordsByTimestampThenPartition(LogReader.Address log) {
    assertThat(readKeys(log, parseOffsets())).isEqualTo("b1 a2 b2 b3 a4 b4 b5 a6 b6 a8 b9 a10 a12");
  }

  @ParameterizedTest
  @MethodSource("listLogAddresses")
  void rangeIncludesStartAndExcludesEnd(LogReader.Address log) {
    assertThat(readKeys(log, parseOffsets("1..3"))).isEqualTo("b2 b3 a4 a6");
    assertThat(readKeys(log, parseOffsets("1:4.."))).isEqualTo("b5 b6 b9");
    assertThat(
            readKeys(
                log,
                RecordRange.parse(
                    List.of(),
                    Optional.of(Instant.ofEpochSecond(4)),
                    Optional.of(Instant.ofEpochSecond(6)))))
        .isEqualTo("a4 b4 b5");
    assertThatThrownBy(() -> readKeys(log, parseOffsets("2:0..")))
        .hasMessageContaining("does not exist; the highest is 1");
  }
}
