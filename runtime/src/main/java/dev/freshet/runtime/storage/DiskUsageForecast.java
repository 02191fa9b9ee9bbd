package dev.freshet.runtime.storage;

import dev.freshet.schemas.config.ByteSizes;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;

/** Predicts from the growth of a run's log when its disk will be full. */
final class DiskUsageForecast {
  private static final double MIN_WINDOW_SECONDS = 10;
  private static final double MAX_WINDOW_SECONDS = 600;
  private static final double MAX_HORIZON_SECONDS = 24 * 3600;

  /** The horizon as a multiple of the run's duration, so that short runs get no distant warning. */
  private static final double HORIZON_FACTOR = 100;

  private record Sample(double seconds, long logBytes) {}

  private final Deque<Sample> samples = new ArrayDeque<>();
  private double horizonSeconds = MAX_HORIZON_SECONDS;

  /**
   * Records the log's size, and returns a warning if the disk will be full within the horizon. Each
   * warning reduces the horizon to a tenth of its prediction.
   *
   * @param elapsedSeconds the time since the run started
   * @param remainingSeconds the estimated time until the run ends by itself, or infinity
   */
  Optional<String> recordSample(
      double elapsedSeconds, long logBytes, long freeBytes, double remainingSeconds) {
    samples.addLast(new Sample(elapsedSeconds, logBytes));
    while (elapsedSeconds - samples.getFirst().seconds() > MAX_WINDOW_SECONDS) {
      samples.removeFirst();
    }
    double windowSeconds = elapsedSeconds - samples.getFirst().seconds();
    long growthBytes = logBytes - samples.getFirst().logBytes();
    if (windowSeconds < MIN_WINDOW_SECONDS || growthBytes <= 0) {
      return Optional.empty();
    }
    double bytesPerSecond = growthBytes / windowSeconds;
    double secondsUntilFull = freeBytes / bytesPerSecond;
    if (secondsUntilFull
        >= Math.min(remainingSeconds, Math.min(horizonSeconds, HORIZON_FACTOR * elapsedSeconds))) {
      return Optional.empty();
    }
    horizonSeconds = secondsUntilFull / 10;
    return Optional.of(
        "the Kafka log grows by %s a minute, and will fill the disk's remaining %s in about %s; free some space, or resume the run with a log.max_size that the disk can hold"
            .formatted(
                ByteSizes.formatRounded((long) (60 * bytesPerSecond)),
                ByteSizes.formatRounded(freeBytes),
                formatDuration(secondsUntilFull)));
  }

  private static String formatDuration(double seconds) {
    return seconds >= 7200
        ? Math.round(seconds / 3600) + " hours"
        : seconds >= 120 ? Math.round(seconds / 60) + " minutes" : Math.round(seconds) + " seconds";
  }
}
