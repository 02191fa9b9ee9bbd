package dev.freshet.runtime.monitor;

import dev.freshet.client.Topics;
import dev.freshet.client.admin.StatusReader;
import java.time.Duration;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;
import org.apache.kafka.common.errors.InterruptException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Polls a learner's status on a background thread, and reports each kind of warning once. */
public final class HealthMonitor implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(HealthMonitor.class);
  private static final Duration POLL_INTERVAL = Duration.ofSeconds(5);

  private final Set<String> reportedKinds = new HashSet<>();
  private final Map<String, String> warningsByKind = new ConcurrentHashMap<>();
  private final Duration interval;
  private final Thread thread;
  private volatile boolean closed;

  /** Starts polling, every {@code intervalScale} times the usual interval. */
  public HealthMonitor(Topics topics, String policy, int intervalScale) {
    interval = POLL_INTERVAL.multipliedBy(intervalScale);
    thread =
        Thread.ofPlatform().daemon().name("freshet-health").start(() -> pollStatus(topics, policy));
  }

  private void pollStatus(Topics topics, String policy) {
    try {
      Thread.sleep(interval);
      try (StatusReader statusReader = new StatusReader(topics, policy)) {
        while (collectWarnings(statusReader)) {
          Thread.sleep(interval);
        }
      }
    } catch (InterruptedException | InterruptException e) {
      // close() interrupted this thread.
    }
  }

  /**
   * Returns false once this monitor is closed, in case the Kafka client has consumed the interrupt.
   */
  private boolean collectWarnings(StatusReader statusReader) {
    try {
      statusReader
          .readStatus()
          .warnings()
          .forEach((kind, text) -> warningsByKind.put(kind.name(), text));
    } catch (RuntimeException e) {
      if (e.getCause() instanceof ExecutionException) {
        warningsByKind.put(
            "outage", e.getMessage() + "; the run will continue when Kafka is available");
      }
      LOG.info("cannot read the learner's status: {}", e.toString());
    }
    return !closed;
  }

  /**
   * Passes each warning of a kind not yet reported to {@code warningHandler}, on the calling
   * thread.
   */
  public void reportNewWarnings(Consumer<String> warningHandler) {
    warningsByKind.forEach((kind, text) -> {
      if (reportedKinds.add(kind)) {
        warningHandler.accept(text);
      }
    });
  }

  @Override
  public void close() {
    closed = true;
    thread.interrupt();
  }
}
