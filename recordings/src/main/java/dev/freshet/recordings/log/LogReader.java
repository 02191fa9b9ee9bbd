package dev.freshet.recordings.log;

import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.StoredRecord;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** Read-only access to the committed records of Kafka topics. Not thread-safe. */
public interface LogReader extends AutoCloseable {
  /** The serializable location of a log. */
  sealed interface Address extends Serializable {
    LogReader open();
  }

  /** A running Kafka cluster. */
  record BrokerAddress(KafkaClientFactory kafka) implements Address {
    @Override
    public LogReader open() {
      return new BrokerLogReader(kafka);
    }
  }

  /** The log directory of a single broker, which need not be running. */
  record DirectoryAddress(String path) implements Address {
    @Override
    public LogReader open() {
      return new SegmentLogReader(Path.of(path));
    }
  }

  /**
   * Returns the retained offset range of each partition, or an empty list if the topic does not
   * exist.
   */
  List<OffsetRange> getOffsetRanges(String topic);

  /**
   * Returns the first offset with a timestamp of at least {@code millis}, or the end of {@code
   * range} if there is none.
   */
  long findOffsetForTime(String topic, OffsetRange range, long millis);

  /**
   * Reads {@code range} lazily. Streams of different partitions may be consumed in an interleaved
   * order.
   */
  Stream<StoredRecord> readRange(String topic, OffsetRange range);

  @Override
  void close();
}
