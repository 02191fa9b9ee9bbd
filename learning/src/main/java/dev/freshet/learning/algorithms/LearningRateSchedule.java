package dev.freshet.learning.algorithms;

import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.List;
import java.util.Optional;

/**
 * A linear warm-up to {@code peakRate} over {@code warmupUpdates}, then a constant rate, or a
 * linear or cosine decay that reaches {@code finalRate} at update {@code updates}.
 */
public record LearningRateSchedule(
    double peakRate, String name, long warmupUpdates, long updates, double finalRate) {
  private static final String CONSTANT = "constant";
  private static final String LINEAR = "linear";

  static LearningRateSchedule read(Section algorithm, double defaultRate) {
    double peakRate = algorithm.get("learning_rate", Setting.FRACTION, defaultRate);
    Section section = algorithm.section("schedule");
    String name = section.get("name", Setting.oneOf(List.of(CONSTANT, LINEAR, "cosine")), CONSTANT);
    long warmupUpdates = section.get("warmup", Setting.count(0, Long.MAX_VALUE - 1), 0L);
    Optional<Long> updates =
        section.get("updates", Setting.count(1, Long.MAX_VALUE).orNone(), Optional.empty());
    double finalRate = section.get("floor", Setting.FRACTION, 0.0);
    if (!name.equals(CONSTANT) && updates.orElse(0L) <= warmupUpdates) {
      throw section.error(
          "updates",
          updates.isEmpty()
              ? "is required for the "
                  + name
                  + " schedule; set it to the update at which the decay ends"
              : "is "
                  + updates.get()
                  + "; expected more than algorithm.schedule.warmup="
                  + warmupUpdates);
    }
    if (finalRate > peakRate) {
      throw section.error(
          "floor", "is " + finalRate + "; expected at most algorithm.learning_rate=" + peakRate);
    }
    return new LearningRateSchedule(
        peakRate, name, warmupUpdates, updates.orElse(Long.MAX_VALUE), finalRate);
  }

  /** Returns the learning rate of the next update, after {@code updateCount} updates. */
  public double getLearningRate(long updateCount) {
    if (updateCount < warmupUpdates) {
      return peakRate * (double) (updateCount + 1) / (double) warmupUpdates;
    }
    if (name.equals(CONSTANT)) {
      return peakRate;
    }
    double progress =
        Math.min(1, (double) (updateCount - warmupUpdates) / (double) (updates - warmupUpdates));
    double decayFactor =
        name.equals(LINEAR) ? 1 - progress : (1 + StrictMath.cos(Math.PI * progress)) / 2;
    return finalRate + (peakRate - finalRate) * decayFactor;
  }
}
