package dev.freshet.connectors.source;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplitSerializer;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Test;

class TimestampedSplitTest {
  private static final KafkaPartitionSplit SPLIT =
      new KafkaPartitionSplit(new TopicPartition("topic", 3), 42);

  private final TimestampedSplit.Serializer serializer =
      new TimestampedSplit.Serializer(new KafkaPartitionSplitSerializer());

  @Test
  void serializesOffsetAndTimestamp() throws IOException {
    KafkaPartitionSplit restored =
        serializer.deserialize(1, serializer.serialize(new TimestampedSplit(SPLIT, 1234)));

    assertThat(restored.getTopicPartition()).isEqualTo(SPLIT.getTopicPartition());
    assertThat(restored.getStartingOffset()).isEqualTo(42);
    assertThat(TimestampedSplit.getLastTimestamp(restored)).isEqualTo(1234);
  }

  @Test
  void serializesPlainSplitWithoutTimestamp() throws IOException {
    KafkaPartitionSplit restored = serializer.deserialize(1, serializer.serialize(SPLIT));

    assertThat(TimestampedSplit.getLastTimestamp(restored))
        .isEqualTo(TimestampedSplit.NO_TIMESTAMP);
  }

  @Test
  void rejectsNewerFormat() {
    assertThatThrownBy(() -> serializer.deserialize(2, serializer.serialize(SPLIT)))
        .isInstanceOf(IOException.class)
        .hasMessageContaining("unsupported split format 2");
  }
}
