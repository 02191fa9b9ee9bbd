package dev.freshet.client.actor;

import dev.freshet.schemas.InputException;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicLong;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Counts missed deadlines in a control loop. A step is late if it starts more than 1.5 periods
 * after the previous step of its episode.
 */
public final class DeadlineMonitor {
  private static final Logger LOG = LoggerFactory.getLogger(DeadlineMonitor.class);
  private static final long WARNING_INTERVAL_NANOS = 10_000_000_000L;

  private final String actorName;
  private final double hz;
  private final AtomicLong missedCount = new AtomicLong();
  private OptionalLong lastStepNanos = OptionalLong.empty();
  private long lastWarningNanos = System.nanoTime() - WARNING_INTERVAL_NANOS;

  public DeadlineMonitor(String actorName, double hz) {
    if (!(hz > 0)) {
      throw new InputException("hz must be above 0, not " + hz);
    }
    this.actorName = actorName;
    this.hz = hz;
  }

  public void recordStep(long nowNanos) {
    long elapsedNanos = nowNanos - lastStepNanos.orElse(nowNanos);
    lastStepNanos = OptionalLong.of(nowNanos);
    if ((double) elapsedNanos > 1.5e9 / hz) {
      missedCount.incrementAndGet();
      if (nowNanos - lastWarningNanos >= WARNING_INTERVAL_NANOS) {
        lastWarningNanos = nowNanos;
        LOG.warn(
            "actor {} missed {} Hz: a step took {} ms ({} missed so far)",
            actorName,
            hz,
            elapsedNanos / 1_000_000,
            missedCount);
      }
    }
  }

  /** Exempts the next step from the deadline, because an environment reset may take any time. */
  public void resetInterval() {
    lastStepNanos = OptionalLong.empty();
  }

  public long getMissedCount() {
    return missedCount.get();
  }
}
