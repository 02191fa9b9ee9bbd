package dev.freshet.client;

import java.time.Duration;

/**
 * Thrown if a client has no weights when its startup timeout expires, and no fallback action. The
 * client stays usable.
 */
public final class NotReadyException extends FailureException {
  private static final long serialVersionUID = 1L;

  NotReadyException(String policy, String servers, Duration timeout) {
    super(
        "no weights for policy "
            + policy
            + " arrived from Kafka at "
            + servers
            + " within "
            + timeout.toMillis()
            + " ms; start Kafka and the learner, or set a longer timeout or a fallback action in StartupOptions");
  }
}
