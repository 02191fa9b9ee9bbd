package dev.freshet.testkit;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.function.Predicate;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.awaitility.core.ThrowingRunnable;

/**
 * Polls a condition on the calling thread. Each wait throws Awaitility's {@code
 * ConditionTimeoutException} after {@link #DEFAULT_TIMEOUT}.
 */
public final class Await {
  /** Long enough for a loaded machine. Only a failing test waits this long. */
  public static final Duration DEFAULT_TIMEOUT = Duration.ofMinutes(4);

  private static final Duration POLL_INTERVAL = Duration.ofMillis(20);

  private Await() {}

  /**
   * Waits until a condition holds.
   *
   * @param condition evaluated repeatedly; an exception from it ends the wait
   */
  public static void waitUntil(Callable<Boolean> condition) {
    withDefaults().until(condition);
  }

  /**
   * Waits until a value satisfies a condition.
   *
   * @param supplier reads the current value; an exception from it ends the wait
   * @param condition tests each value
   * @return the first value that satisfies {@code condition}
   */
  public static <T> T waitUntil(Callable<T> supplier, Predicate<? super T> condition) {
    return withDefaults().until(supplier, condition);
  }

  /**
   * Waits until an assertion passes.
   *
   * @param assertion run again for as long as it throws {@link AssertionError}
   */
  public static void waitUntilAsserted(ThrowingRunnable assertion) {
    withDefaults().untilAsserted(assertion);
  }

  /** Returns an Awaitility factory with this class's timeout and poll interval, to customize. */
  public static ConditionFactory withDefaults() {
    return Awaitility.await()
        .atMost(DEFAULT_TIMEOUT)
        .pollInSameThread()
        .pollDelay(Duration.ZERO)
        .pollInterval(POLL_INTERVAL);
  }
}
