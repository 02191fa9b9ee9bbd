package dev.freshet.client;

import dev.freshet.schemas.InputException;
import java.time.Duration;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * What a {@link Decider} or a real-time {@link Actor} does until it has weights from Kafka.
 * Immutable.
 */
public final class StartupOptions {
  /**
   * Caches weights, and has no fallback action. A decider waits for 30 s, and an actor
   * indefinitely.
   */
  public static final StartupOptions DEFAULT =
      new StartupOptions(Optional.empty(), Optional.empty(), true);

  static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(30);

  final Optional<Duration> timeout;
  final Optional<float[]> fallbackAction;
  final boolean cachesWeights;

  private StartupOptions(
      Optional<Duration> timeout, Optional<float[]> fallbackAction, boolean cachesWeights) {
    this.timeout = timeout;
    this.fallbackAction = fallbackAction;
    this.cachesWeights = cachesWeights;
  }

  /**
   * Returns a copy that limits the wait for weights. The first call that finds none starts the
   * timeout; after it expires, calls no longer wait.
   *
   * @param newTimeout the maximum wait, which may be zero
   */
  public StartupOptions withTimeout(Duration newTimeout) {
    if (newTimeout.isNegative()) {
      throw new InputException("invalid timeout=" + newTimeout + "; expected zero or more");
    }
    return new StartupOptions(Optional.of(newTimeout), fallbackAction, cachesWeights);
  }

  /**
   * Returns a copy that returns a fallback action after the timeout, which defaults to 30 s,
   * instead of throwing {@link NotReadyException}. The action is marked by {@code isFallback()},
   * and is not logged. If a call's mask excludes it, the lowest allowed index replaces it.
   *
   * @param values the flat action; for a discrete action space, its index
   */
  public StartupOptions withFallbackAction(float... values) {
    if (values.length == 0
        || !IntStream.range(0, values.length).allMatch(i -> Float.isFinite(values[i]))) {
      throw new InputException(
          "invalid fallback action "
              + Arrays.toString(values)
              + "; expected one or more finite values");
    }
    return new StartupOptions(
        timeout.or(() -> Optional.of(DEFAULT_TIMEOUT)), Optional.of(values.clone()), cachesWeights);
  }

  /**
   * Returns a copy that neither reads nor writes cached weights, unless another actor of the same
   * {@link Client} does.
   */
  public StartupOptions withoutWeightsCache() {
    return new StartupOptions(timeout, fallbackAction, false);
  }
}
