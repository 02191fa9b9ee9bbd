package dev.freshet.client.kafka;

import dev.freshet.client.Topics;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/** Reads the record values with one key from a single-partition topic. Not thread-safe. */
public final class KeyedTopicReader implements AutoCloseable {
  private static final long MAX_PREFETCH_AGE_NANOS = 10_000_000;

  final KafkaClientFactory kafka;
  private final TopicPartition partition;
  private volatile PartitionConsumer consumer;
  private final Predicate<ConsumerRecord<String, byte[]>> matchesKey;

  /** When {@link #awaitLatest} last returned; empty before its first call and after a failure. */
  private OptionalLong lastReturnNanos = OptionalLong.empty();

  /** Creates a reader positioned at the start of the topic. */
  public KeyedTopicReader(Topics topics, String topic, String key) {
    this(topics, topic, key::equals);
  }

  KeyedTopicReader(Topics topics, String topic, Predicate<String> keyFilter) {
    kafka = topics.kafka();
    partition = new TopicPartition(topic, 0);
    consumer = new PartitionConsumer(kafka.createConsumer(), partition);
    matchesKey = record -> keyFilter.test(record.key()) && record.value() != null;
  }

  /**
   * Fetches from the rack of a random in-sync replica, so that many readers do not all load the
   * leader. It has no effect if {@code client.rack} is set or the brokers have no racks. Call
   * before the first read.
   */
  public void selectRandomReplica() {
    List<String> racks = kafka.hasClientRack() ? List.of() : consumer.listReplicaRacks();
    if (racks.size() > 1) {
      String rack = racks.get(ThreadLocalRandom.current().nextInt(racks.size()));
      PartitionConsumer previous = consumer;
      consumer = new PartitionConsumer(kafka.createConsumerInRack(rack), partition);
      previous.close();
    }
  }

  public void seek(long offset) {
    consumer.seek(offset);
  }

  public void seekToEnd() {
    consumer.seek(consumer.getEndOffset());
  }

  /** Returns the next values, or an empty list if the poll times out. */
  public List<byte[]> poll() {
    return pollRecords().stream().map(ConsumerRecord::value).toList();
  }

  List<ConsumerRecord<String, byte[]>> pollRecords() {
    return consumer.poll().stream().filter(matchesKey).toList();
  }

  /** Seeks to the end, and returns the latest unread value that matches {@code filter}. */
  public Optional<byte[]> readLatest(Predicate<byte[]> filter) {
    long startOffset = consumer.getPosition();
    long endOffset = consumer.getEndOffset();
    try {
      Optional<byte[]> found =
          consumer
              .findLast(
                  startOffset, endOffset, matchesKey.and(record -> filter.test(record.value())))
              .map(ConsumerRecord::value);
      seek(endOffset);
      return found;
    } catch (RuntimeException e) {
      seek(startOffset);
      throw e;
    }
  }

  /**
   * Polls once, and returns only the latest value. Records prefetched while the caller was busy do
   * not reflect the current consumer lag.
   */
  private Optional<byte[]> pollLatest() {
    Optional<byte[]> last = poll().stream().reduce((older, newer) -> newer);
    try {
      return consumer.hasLag() ? readLatest(any -> true).or(() -> last) : last;
    } catch (org.apache.kafka.common.errors.TimeoutException e) {
      return last;
    }
  }

  /**
   * Returns the latest unread value, or empty if a poll times out. It requests the end offset only
   * if the caller has been away for long enough to outdate the prefetched records.
   */
  public Optional<byte[]> awaitLatest() {
    boolean isPrefetchCurrent =
        lastReturnNanos.isPresent()
            && System.nanoTime() - lastReturnNanos.getAsLong() < MAX_PREFETCH_AGE_NANOS;
    lastReturnNanos = OptionalLong.empty();
    Optional<byte[]> latest =
        isPrefetchCurrent ? pollLatest() : readLatest(any -> true).or(this::pollLatest);
    lastReturnNanos = OptionalLong.of(System.nanoTime());
    return latest;
  }

  /** Aborts a blocking call on another thread with a {@code WakeupException}. */
  void wakeUp() {
    consumer.wakeUp();
  }

  @Override
  public void close() {
    consumer.close();
  }
}
