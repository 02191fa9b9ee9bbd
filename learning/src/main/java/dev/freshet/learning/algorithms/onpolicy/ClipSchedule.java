package dev.freshet.learning.algorithms.onpolicy;

import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.Optional;

/**
 * PPO's clip range, which falls linearly from {@code initialRange} to {@code finalRange} over
 * {@code updateCount} updates. It is constant if {@code updateCount} is empty.
 */
record ClipSchedule(double initialRange, double finalRange, Optional<Long> updateCount) {
  static ClipSchedule read(Section algorithm) {
    double initialRange = algorithm.get("clip", Setting.FRACTION, 0.2);
    Section section = algorithm.section("clip_schedule");
    Optional<Long> updateCount =
        section.getWithPreviousDefault(
            "updates",
            Setting.count(1, Long.MAX_VALUE).orNone(),
            Optional.empty(),
            Optional.empty());
    double finalRange = section.getWithPreviousDefault("floor", Setting.FRACTION, 0.0, 0.0);
    if (finalRange > initialRange) {
      throw section.error(
          "floor", "is " + finalRange + "; expected at most algorithm.clip=" + initialRange);
    }
    return new ClipSchedule(initialRange, finalRange, updateCount);
  }

  /** Returns the clip range of the update that starts from {@code version}. */
  double getClipRange(long version) {
    double progress =
        updateCount.map(count -> Math.min(1, (double) version / count.doubleValue())).orElse(0.0);
    return initialRange + (finalRange - initialRange) * progress;
  }
}
