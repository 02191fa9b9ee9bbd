package dev.freshet.runtime.storage;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class DiskUsageForecastTest {
  private static final long BYTES_PER_SECOND = 1 << 20;

  /** Returns the warnings of a run whose disk is full after {@code capacitySeconds}. */
  private static List<String> simulateRun(
      int durationSeconds, int capacitySeconds, boolean hasEstimate) {
    DiskUsageForecast forecast = new DiskUsageForecast();
    List<String> warnings = new ArrayList<>();
    for (int second = 0; second < durationSeconds; second++) {
      forecast
          .recordSample(
              second,
              second * BYTES_PER_SECOND,
              (capacitySeconds - second) * BYTES_PER_SECOND,
              hasEstimate ? durationSeconds - second : Double.POSITIVE_INFINITY)
          .ifPresent(warnings::add);
    }
    return warnings;
  }

  @Test
  void warnsOneDayAheadAndAgainAtEachTenth() {
    assertThat(simulateRun(99_500, 100_000, false))
        .allMatch(
            warning -> warning.contains("60.0MiB a minute") && warning.contains("log.max_size"))
        .map(warning -> warning.replaceAll(".* in about (.*);.*", "$1"))
        .containsExactly("24 hours", "2 hours", "14 minutes");
  }

  @Test
  void doesNotWarnIfRunIsShortOrEndsInTime() {
    assertThat(simulateRun(120, 50_000, false)).isEmpty();
    assertThat(simulateRun(4000, 5000, true)).isEmpty();
  }
}
