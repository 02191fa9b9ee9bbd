package dev.freshet.learning.algorithms.sac;

import dev.freshet.learning.algorithms.LogStdInitializer;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.Optional;

/**
 * The settings that apply only if SAC starts from an initial policy, and keep it near that policy.
 *
 * @param logStd the log standard deviation for an initial policy that has none
 * @param temperature replaces {@code initial_temperature}
 * @param criticWarmupUpdates the number of first updates that leave the actor unchanged
 * @param actorRateFactor the actor's learning rate, as a fraction of the critics'
 * @param anchorWeight the weight of the {@link PolicyAnchor}'s penalty, or 0 for no anchor
 * @param anchorTau the rate at which the anchor follows the actor
 */
record FineTuningSettings(
    Optional<Double> logStd,
    Optional<Double> temperature,
    long criticWarmupUpdates,
    double actorRateFactor,
    double anchorWeight,
    double anchorTau) {
  /** A config that changes the corresponding setting of {@code entropy} keeps that value. */
  static FineTuningSettings read(Section algorithm, SacSettings.Entropy entropy) {
    Section section = algorithm.section("fine_tuning");
    return new FineTuningSettings(
        section.getWithPreviousDefault(
            "log_std",
            LogStdInitializer.SETTING.orNone(),
            Optional.of(entropy.logStdInit().orElse(LogStdInitializer.NARROW_LOG_STD)),
            Optional.empty()),
        section.getWithPreviousDefault(
            "temperature",
            Setting.POSITIVE.orNone(),
            entropy.initialTemperature() == SacSettings.DEFAULT_TEMPERATURE
                ? Optional.of(0.01)
                : Optional.empty(),
            Optional.empty()),
        section.getWithPreviousDefault(
            "critic_warmup", Setting.count(0, Long.MAX_VALUE), 1000L, 0L),
        section.getWithPreviousDefault("actor_rate_factor", Setting.FRACTION, 0.1, 1.0),
        section.getWithPreviousDefault("anchor_weight", Setting.NOT_NEGATIVE, 30.0, 0.0),
        section.get("anchor_tau", Setting.FRACTION, 0.001));
  }
}
