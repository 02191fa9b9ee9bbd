package dev.freshet.client.kafka;

import dev.freshet.client.Topics;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/**
 * Reads a single-partition topic once for all the subscribers in this process, and passes each
 * record to those of its key. With a consumer for each of N policies, every record would be fetched
 * N times. While a reader is open, clients of the same brokers and topic {@linkplain #find find}
 * and use it. Thread-safe.
 */
public final class SharedTopicReader implements AutoCloseable {
  private record Location(String servers, String topic) {}

  private static final Map<Location, SharedTopicReader> OPEN_READERS = new ConcurrentHashMap<>();

  /** The records that a subscriber receives. */
  public enum Delivery {
    /** Each record that is written after it subscribes. */
    EVERY_RECORD,
    /** The latest record since the reader opened, and then the latest of each poll. */
    LATEST_RECORD
  }

  private final Location location;
  private final Delivery delivery;
  private final TopicInspector inspector;
  private final List<Subscriber> subscribers = new ArrayList<>();
  private final Map<String, byte[]> latestValues = new HashMap<>();
  private final ConsumerLoop consumerLoop;

  private final class Subscriber implements TopicSubscription {
    final String key;
    final long startOffset;
    final Consumer<byte[]> handler;

    Subscriber(String key, long startOffset, Consumer<byte[]> handler) {
      this.key = key;
      this.startOffset = startOffset;
      this.handler = handler;
    }

    @Override
    public void checkHealthy() {
      consumerLoop.checkHealthy();
    }

    @Override
    public void close() {
      removeSubscriber(this);
    }
  }

  /** Starts reading at the current end of {@code topic}. The caller closes {@code inspector}. */
  public SharedTopicReader(TopicInspector inspector, String topic, Delivery delivery) {
    this.inspector = inspector;
    this.delivery = delivery;
    location = new Location(inspector.getTopics().servers(), topic);
    long startOffset = getEndOffset();
    consumerLoop =
        new ConsumerLoop(
            "shared-" + topic,
            new KeyedTopicReader(inspector.getTopics(), topic, key -> key != null),
            reader -> reader.seek(startOffset),
            reader -> dispatchRecords(reader.pollRecords()));
    OPEN_READERS.put(location, this);
  }

  /** Returns the open reader of {@code topic} on the brokers of {@code topics}, if there is one. */
  public static Optional<SharedTopicReader> find(Topics topics, String topic) {
    return Optional.ofNullable(OPEN_READERS.get(new Location(topics.servers(), topic)));
  }

  private long getEndOffset() {
    return inspector.getEndOffsets(location.topic()).getFirst();
  }

  /** Passes the values of {@code key} to {@code handler}, one call at a time. */
  public synchronized TopicSubscription subscribe(String key, Consumer<byte[]> handler) {
    Subscriber subscriber =
        new Subscriber(key, delivery == Delivery.EVERY_RECORD ? getEndOffset() : 0, handler);
    subscribers.add(subscriber);
    ConsumerLoop.processEachRecord(
        Optional.ofNullable(latestValues.get(key)).stream().toList(), handler);
    return subscriber;
  }

  private synchronized void removeSubscriber(Subscriber subscriber) {
    subscribers.remove(subscriber);
  }

  private synchronized void dispatchRecords(List<ConsumerRecord<String, byte[]>> records) {
    if (delivery == Delivery.LATEST_RECORD) {
      records.forEach(record -> latestValues.put(record.key(), record.value()));
    }
    for (Subscriber subscriber : subscribers) {
      List<byte[]> values =
          records.stream()
              .filter(record ->
                  record.key().equals(subscriber.key) && record.offset() >= subscriber.startOffset)
              .map(ConsumerRecord::value)
              .toList();
      ConsumerLoop.processEachRecord(
          delivery == Delivery.LATEST_RECORD && !values.isEmpty()
              ? List.of(values.getLast())
              : values,
          subscriber.handler);
    }
  }

  @Override
  public void close() {
    OPEN_READERS.remove(location, this);
    consumerLoop.close();
  }
}
