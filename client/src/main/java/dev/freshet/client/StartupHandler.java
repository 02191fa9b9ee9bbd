package dev.freshet.client;

import dev.freshet.policy.Action;
import dev.freshet.policy.Predictor;
import dev.freshet.schemas.InputException;
import java.time.Duration;
import java.util.Arrays;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Applies the {@link StartupOptions} of one decider or real-time actor. Thread-safe. */
final class StartupHandler {
  private final Client client;
  private final Optional<Duration> timeout;
  private final Optional<float[]> fallbackAction;

  /**
   * When a call first found no weights, by {@link System#nanoTime}; null while there are weights.
   */
  private final AtomicReference<Long> waitStartNanos = new AtomicReference<>();

  /** Enables the client's spool and, unless {@code options} disable it, its weights cache. */
  StartupHandler(Client client, StartupOptions options) {
    this.client = client;
    timeout = options.timeout;
    fallbackAction = options.fallbackAction;
    Optional<String> previousClusterId = client.sender.enableSpool(client.policy);
    if (options.cachesWeights) {
      client.policyProvider.enableCache(previousClusterId, client.sender::getClusterId);
    }
  }

  /** Returns the current predictor, or empty if the timeout has expired without one. */
  Optional<Predictor> awaitPolicy() throws InterruptedException {
    Optional<Predictor> policy = client.getPolicy();
    if (policy.isPresent()) {
      if (waitStartNanos.get() != null) {
        waitStartNanos.set(null);
      }
      return policy;
    }
    if (timeout.isEmpty()) {
      return Optional.of(client.awaitPolicy());
    }
    long now = System.nanoTime();
    long elapsedNanos =
        now - waitStartNanos.updateAndGet(start -> start == null ? Long.valueOf(now) : start);
    // Unlike toNanos, convert saturates.
    return client.policyProvider.awaitPolicy(
        Math.max(0, TimeUnit.NANOSECONDS.convert(timeout.get()) - Math.max(0, elapsedNanos)));
  }

  /** Returns the fallback action, or throws {@link NotReadyException} if there is none. */
  Action selectFallbackAction(int @Nullable [] allowed) {
    float[] values =
        fallbackAction
            .orElseThrow(
                () -> new NotReadyException(client.policy, client.servers, timeout.orElseThrow()))
            .clone();
    if (allowed != null && IntStream.of(allowed).noneMatch(index -> index == (int) values[0])) {
      values[0] =
          (float)
              IntStream.of(allowed).min().stream()
                  .filter(index -> index >= 0)
                  .findAny()
                  .orElseThrow(() ->
                      new InputException(
                          "invalid allowed="
                              + Arrays.toString(allowed)
                              + "; expected one or more action indices"));
    }
    client.fallbackCount.increment();
    return new Action(values, 0, true);
  }
}
