package dev.freshet.connectors.source;

import dev.freshet.client.Topics;
import dev.freshet.recordings.playback.SourceRecord;
import java.io.IOException;
import java.util.Map;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.KafkaSourceEnumState;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/**
 * Flink's Kafka source, with its reader wrapped in a {@link LossDetectingReader}.
 *
 * @param lastTimestamps the timestamp of the last record read from each partition. Each subtask has
 *     its own copy, which its deserializer updates.
 */
record LossDetectingSource(
    KafkaSource<SourceRecord> delegate,
    Map<Integer, Long> lastTimestamps,
    Topics topics,
    DataLossPolicy dataLossPolicy)
    implements Source<SourceRecord, KafkaPartitionSplit, KafkaSourceEnumState> {
  @Override
  public SourceReader<SourceRecord, KafkaPartitionSplit> createReader(SourceReaderContext context)
      throws Exception {
    return new LossDetectingReader(
        delegate.createReader(context),
        lastTimestamps,
        splits -> PartitionState.fetchPartitionStates(topics, splits),
        dataLossPolicy);
  }

  @Override
  public Boundedness getBoundedness() {
    return delegate.getBoundedness();
  }

  @Override
  public SplitEnumerator<KafkaPartitionSplit, KafkaSourceEnumState> createEnumerator(
      SplitEnumeratorContext<KafkaPartitionSplit> context) {
    return delegate.createEnumerator(context);
  }

  @Override
  public SplitEnumerator<KafkaPartitionSplit, KafkaSourceEnumState> restoreEnumerator(
      SplitEnumeratorContext<KafkaPartitionSplit> context, KafkaSourceEnumState state)
      throws IOException {
    return delegate.restoreEnumerator(context, state);
  }

  @Override
  public SimpleVersionedSerializer<KafkaPartitionSplit> getSplitSerializer() {
    return new TimestampedSplit.Serializer(delegate.getSplitSerializer());
  }

  @Override
  public SimpleVersionedSerializer<KafkaSourceEnumState> getEnumeratorCheckpointSerializer() {
    return delegate.getEnumeratorCheckpointSerializer();
  }
}
