package dev.freshet.client.kafka;

import dev.freshet.client.FailureException;
import dev.freshet.schemas.InputException;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.WakeupException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a {@link KeyedTopicReader} on a daemon thread until closed, and retries while the broker or
 * topic is unavailable.
 */
public final class ConsumerLoop implements TopicSubscription {
  private static final Logger LOG = LoggerFactory.getLogger(ConsumerLoop.class);

  private final KeyedTopicReader topicReader;
  private volatile boolean closed;
  private volatile @Nullable FailureException lastFailure;

  /**
   * Starts the thread. It runs {@code initializer} until it succeeds, then {@code iteration}
   * repeatedly.
   */
  public ConsumerLoop(
      String name,
      KeyedTopicReader topicReader,
      Consumer<KeyedTopicReader> initializer,
      Consumer<KeyedTopicReader> iteration) {
    this.topicReader = topicReader;
    Thread.ofPlatform()
        .daemon()
        .name("freshet-" + name)
        .start(() -> runLoop(initializer, iteration));
  }

  private void runLoop(
      Consumer<KeyedTopicReader> initializer, Consumer<KeyedTopicReader> iteration) {
    try (topicReader) {
      Consumer<KeyedTopicReader> next = initializer;
      while (!closed) {
        try {
          next.accept(topicReader);
          lastFailure = null;
          next = iteration;
        } catch (WakeupException e) {
          return;
        } catch (InputException e) {
          logSkippedRecord(e);
          next = iteration;
        } catch (KafkaException e) {
          if (topicReader.kafka.translateException(e) instanceof FailureException denial) {
            lastFailure = denial;
          }
          LOG.warn("{} will retry: {}", Thread.currentThread().getName(), e.toString());
          LockSupport.parkNanos(200_000_000);
        }
      }
    } catch (RuntimeException | Error e) {
      lastFailure = new FailureException(Thread.currentThread().getName() + " failed: " + e, e);
      throw e;
    }
  }

  /** Passes each record to {@code handler}. An invalid record is logged and skipped. */
  public static void processEachRecord(List<byte[]> records, Consumer<byte[]> handler) {
    for (byte[] record : records) {
      try {
        handler.accept(record);
      } catch (InputException e) {
        logSkippedRecord(e);
      }
    }
  }

  private static void logSkippedRecord(InputException e) {
    LOG.warn("{} skipped an invalid record: {}", Thread.currentThread().getName(), e.getMessage());
  }

  @Override
  public void checkHealthy() {
    FailureException failure = lastFailure;
    if (failure != null) {
      throw new FailureException(String.valueOf(failure.getMessage()), failure);
    }
  }

  @Override
  public void close() {
    closed = true;
    topicReader.wakeUp();
  }
}
