package dev.freshet.connectors.sink;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.client.Topics;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.KafkaSinkBuilder;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * Creates at-least-once sinks: a checkpoint completes only after Kafka has acknowledged all records
 * before its barrier.
 */
public final class KafkaSinks {
  private KafkaSinks() {}

  public static KafkaSink<Tuple3<String, String, byte[]>> createSink(Topics topics) {
    return createBuilder(topics).build();
  }

  /** Creates a sink that trades latency for throughput, for many small records. */
  public static KafkaSink<Tuple3<String, String, byte[]>> createBatchingSink(Topics topics) {
    return createBuilder(topics)
        .setProperty("linger.ms", "20")
        .setProperty("batch.size", String.valueOf(256 << 10))
        .build();
  }

  private static KafkaSinkBuilder<Tuple3<String, String, byte[]>> createBuilder(Topics topics) {
    return KafkaSink.<Tuple3<String, String, byte[]>>builder()
        .setKafkaProducerConfig(topics.kafka().createProducerProperties())
        .setProperty("register.producer.metrics", "false")
        .setDeliveryGuarantee(DeliveryGuarantee.AT_LEAST_ONCE)
        .setRecordSerializer(new DestinationSerializer(topics));
  }

  private record DestinationSerializer(Topics topics)
      implements KafkaRecordSerializationSchema<Tuple3<String, String, byte[]>> {
    @Override
    public ProducerRecord<byte[], byte[]> serialize(
        Tuple3<String, String, byte[]> record, KafkaSinkContext context, Long timestamp) {
      String topic =
          switch (OutputRecord.Destination.valueOf(record.f0)) {
            case TRANSITIONS -> topics.transitions();
            case WEIGHTS -> topics.weights();
            case EVENTS -> topics.events();
            case CREDITS -> topics.credits();
            case JOURNAL -> topics.journal();
            case PURGES -> topics.purges();
            case DEAD_LETTERS -> topics.deadLetters();
          };
      return new ProducerRecord<>(topic, record.f1.getBytes(UTF_8), record.f2);
    }
  }
}
