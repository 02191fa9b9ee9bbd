package dev.freshet.client;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicProvisioner;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.decision.RewardRecord;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.utils.Utils;
import org.awaitility.Awaitility;

/**
 * The broker that this module's integration tests share. They cannot use {@code freshet-testkit},
 * because it depends on this module.
 */
public final class BrokerFixture {
  public static final Duration DEFAULT_TIMEOUT = Duration.ofMinutes(2);

  private static EmbeddedKafka kafka;

  private BrokerFixture() {}

  /** Returns topic names with a new prefix. The topics are not created. */
  public static synchronized Topics allocateTopics() throws Exception {
    if (kafka == null) {
      Path logDirectory = Path.of("target", "kafka").toAbsolutePath();
      Utils.delete(logDirectory.toFile());
      kafka = new EmbeddedKafka(logDirectory, 0);
    }
    return new Topics(KafkaClientFactory.withDefaults(kafka.getAddress()), "t" + UUID.randomUUID());
  }

  public static Topics createJobTopics() throws Exception {
    return provisionTopics(allocateTopics());
  }

  /** Creates the topics of a job that has a join. */
  public static Topics provisionTopics(Topics topics) {
    try (TopicInspector inspector = new TopicInspector(topics)) {
      TopicProvisioner provisioner = new TopicProvisioner(inspector);
      provisioner.provisionJobTopics(1, 1);
      provisioner.provisionJoinTopic(1, false);
    }
    return topics;
  }

  /** Returns the decisions in the decisions topic. */
  public static List<Chunk> readDecisions(Topics topics) {
    return readValues(topics, topics.decisions()).stream()
        .filter(AvroCodec.CHUNK::canDecode)
        .map(Chunk::decode)
        .toList();
  }

  /** Returns the rewards in the decisions topic. */
  public static List<RewardRecord> readRewards(Topics topics) {
    return readValues(topics, topics.decisions()).stream()
        .filter(value -> !AvroCodec.CHUNK.canDecode(value))
        .map(RewardRecord::decode)
        .toList();
  }

  /**
   * Returns a policy file for 4 observation elements and 2 actions, with 28 bytes per hidden unit.
   */
  public static byte[] encodePolicy(long version, int hiddenUnits) {
    return new PolicyFile(
            new PolicyFile.Description(
                version,
                new Spaces(new Space.Array(List.of(4)), new Space.Discrete(2)),
                List.of(
                    new Layer.Dense("dense0", hiddenUnits, true),
                    new Layer.Dense("dense1", 2, false)),
                new ActionSelector.EpsilonGreedy(0.1)),
            Map.of(
                "dense0.weight",
                new Tensor(List.of(hiddenUnits, 4), new float[4 * hiddenUnits]),
                "dense0.bias",
                Tensor.ofVector(new float[hiddenUnits]),
                "dense1.weight",
                new Tensor(List.of(2, hiddenUnits), new float[2 * hiddenUnits]),
                "dense1.bias",
                Tensor.ofVector(new float[2])))
        .encode();
  }

  /** Writes one record for each value, and waits for the acknowledgements. */
  public static void writeRecords(Topics topics, String topic, String key, List<byte[]> values) {
    try (Producer<String, byte[]> producer = topics.kafka().createProducer()) {
      assertThat(
              values.stream()
                  .map(value -> producer.send(new ProducerRecord<>(topic, key, value)))
                  .toList())
          .allSatisfy(future -> assertThat(future).succeedsWithin(DEFAULT_TIMEOUT));
    }
  }

  /** Reads the only partition of the transitions topic up to its current end offset. */
  public static List<Chunk> readChunks(Topics topics) {
    return readValues(topics, topics.transitions()).stream().map(Chunk::decode).toList();
  }

  /** Reads the only partition of {@code topic} up to its current end offset. */
  public static List<byte[]> readValues(Topics topics, String topic) {
    try (KafkaConsumer<String, byte[]> consumer =
        new KafkaConsumer<>(
            topics.kafka().createConsumerProperties(),
            new StringDeserializer(),
            new ByteArrayDeserializer())) {
      TopicPartition partition = new TopicPartition(topic, 0);
      consumer.assign(List.of(partition));
      consumer.seekToBeginning(List.of(partition));
      long endOffset = consumer.endOffsets(List.of(partition)).get(partition);
      List<byte[]> values = new ArrayList<>();
      while (consumer.position(partition) < endOffset) {
        consumer.poll(Duration.ofSeconds(1)).forEach(record -> values.add(record.value()));
      }
      return values;
    }
  }

  public static void waitUntil(Callable<Boolean> condition) {
    waitUntil(condition, Boolean::booleanValue);
  }

  public static <T> T waitUntil(Callable<T> supplier, Predicate<T> condition) {
    return Awaitility.await().atMost(DEFAULT_TIMEOUT).until(supplier, condition);
  }
}
