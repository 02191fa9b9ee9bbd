package dev.freshet.connectors.source;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.core.io.SimpleVersionedSerialization;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/**
 * A partition offset, with the timestamp of the preceding record. The offset alone cannot
 * distinguish the log that was read from one that was truncated and has since grown past that
 * offset.
 */
final class TimestampedSplit extends KafkaPartitionSplit {
  /** The timestamp of a split from which no record has been read. */
  static final long NO_TIMESTAMP = Long.MIN_VALUE;

  private final long lastTimestamp;

  TimestampedSplit(KafkaPartitionSplit split, long lastTimestamp) {
    super(
        split.getTopicPartition(),
        split.getStartingOffset(),
        split.getStoppingOffset().orElse(NO_STOPPING_OFFSET));
    this.lastTimestamp = lastTimestamp;
  }

  static long getLastTimestamp(KafkaPartitionSplit split) {
    return split instanceof TimestampedSplit timestamped ? timestamped.lastTimestamp : NO_TIMESTAMP;
  }

  /** Writes the timestamp, followed by the Kafka connector's version and serialized split. */
  record Serializer(SimpleVersionedSerializer<KafkaPartitionSplit> delegate)
      implements SimpleVersionedSerializer<KafkaPartitionSplit> {
    @Override
    public int getVersion() {
      return 1;
    }

    @Override
    public byte[] serialize(KafkaPartitionSplit split) throws IOException {
      byte[] delegateBytes = SimpleVersionedSerialization.writeVersionAndSerialize(delegate, split);
      return ByteBuffer.allocate(Long.BYTES + delegateBytes.length)
          .putLong(getLastTimestamp(split))
          .put(delegateBytes)
          .array();
    }

    @Override
    public KafkaPartitionSplit deserialize(int version, byte[] bytes) throws IOException {
      if (version != getVersion()) {
        throw new IOException(
            "unsupported split format "
                + version
                + " in the checkpoint; expected "
                + getVersion()
                + "; restore it with a newer Freshet");
      }
      byte[] delegateBytes = Arrays.copyOfRange(bytes, Long.BYTES, bytes.length);
      return new TimestampedSplit(
          SimpleVersionedSerialization.readVersionAndDeSerialize(delegate, delegateBytes),
          ByteBuffer.wrap(bytes).getLong());
    }
  }
}
