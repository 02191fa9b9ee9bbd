package dev.freshet.client.actor;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class DeadlineMonitorTest {
  @Test
  void countsStepsLaterThanOneAndAHalfPeriodsExceptAfterReset() {
    DeadlineMonitor monitor = new DeadlineMonitor("a", 50);
    LongStream.of(0, 20, 49, 80, 100).forEach(millis -> monitor.recordStep(millis * 1_000_000));
    monitor.resetInterval();
    monitor.recordStep(9_000_000_000L);
    assertThat(monitor.getMissedCount()).isEqualTo(1);
  }
}
