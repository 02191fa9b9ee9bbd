package dev.freshet.client.kafka;

import static dev.freshet.client.BrokerFixture.allocateTopics;
import static dev.freshet.client.BrokerFixture.waitUntil;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.client.Topics;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TopicProvisionerITCase {
  private static final int PARTITIONS = 24;
  private static final int RECORDS_PER_PARTITION = 40;

  /**
   * A broker initializes new partitions one at a time, so later ones reject their first batches.
   */
  @RepeatedTest(5)
  void deliversRecordsInOrderDuringTopicCreation() throws Exception {
    Topics topics = allocateTopics();
    Producer<String, byte[]> producer = topics.kafka().createProducer();
    try (TopicInspector inspector = new TopicInspector(topics)) {
      new TopicProvisioner(inspector).provisionJobTopics(PARTITIONS, 1);
      List<Future<RecordMetadata>> sent = new ArrayList<>();
      for (int i = 0; i < RECORDS_PER_PARTITION * PARTITIONS; i++) {
        sent.add(
            producer.send(
                new ProducerRecord<>(
                    topics.transitions(), i % PARTITIONS, "key", new byte[20_000])));
      }

      for (int i = 0; i < sent.size(); i++) {
        assertThat(sent.get(i).get(30, TimeUnit.SECONDS).offset()).isEqualTo(i / PARTITIONS);
      }
    } finally {
      producer.close(Duration.ZERO);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "weights, cleanup.policy, delete, 'has cleanup.policy=delete, and must have compact'",
    "weights, cleanup.policy, 'compact,delete', 'and must have compact'",
    "weights, cleanup.policy, compact, 'has max.message.bytes=1048588, and this policy needs 2097152'",
    "transitions, cleanup.policy, compact, 'has cleanup.policy=compact, and must have delete'"
  })
  void rejectsTopicConfigThatWouldLoseData(
      String topicSuffix, String key, String value, String expectedMessage) throws Exception {
    Topics topics = allocateTopics();
    String name = topics.prefix() + "." + topicSuffix;
    try (Admin admin = topics.kafka().createAdmin(KafkaClientFactory.DEFAULT_TIMEOUT)) {
      admin
          .createTopics(List.of(new NewTopic(name, 1, (short) 1).configs(Map.of(key, value))))
          .all()
          .get();
      waitUntil(() -> admin.listTopics().names().get().contains(name));
    }
    try (TopicInspector inspector = new TopicInspector(topics)) {
      assertThatThrownBy(() -> new TopicProvisioner(inspector).provisionJobTopics(1, 2 << 20))
          .hasMessageStartingWith("topic " + name)
          .hasMessageContaining(expectedMessage);
    }
  }
}
