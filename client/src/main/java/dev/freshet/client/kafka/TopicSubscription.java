package dev.freshet.client.kafka;

import dev.freshet.client.FailureException;

/** The delivery of one key's records on a background thread, which lasts until it is closed. */
public interface TopicSubscription extends AutoCloseable {
  /**
   * Throws {@link FailureException} if the last request failed authentication or authorization, or
   * the thread has died.
   */
  void checkHealthy();

  @Override
  void close();
}
