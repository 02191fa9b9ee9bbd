package dev.freshet.schemas.config;

import java.util.List;
import java.util.Optional;

/**
 * The {@code rollout} section.
 *
 * @param canary whether a version must pass a trial before it serves all traffic
 * @param traffic the fraction of decisions or episodes that a candidate serves
 * @param significance the maximum probability of a wrong conclusion in one trial
 * @param minImprovement the relative improvement below which a trial is not worth continuing
 * @param minSamples the number of outcomes that each version needs before a trial can end
 * @param maxSamples the number of the candidate's outcomes at which a trial ends as inconclusive
 * @param screeningSamples the number of logged decisions on which a candidate is screened
 * @param interval the minimum number of versions between two candidates
 * @param rollbackAfter the number of consecutive rejections after which the learner is rolled back
 */
public record RolloutSettings(
    boolean canary,
    double traffic,
    double significance,
    double minImprovement,
    long minSamples,
    long maxSamples,
    long screeningSamples,
    long interval,
    Optional<Integer> rollbackAfter) {
  private static final Setting<Long> SAMPLE_COUNT = Setting.count(2, Long.MAX_VALUE);

  static RolloutSettings read(Section section, boolean hasJoin) {
    RolloutSettings settings =
        new RolloutSettings(
            section
                .get("strategy", Setting.oneOf(List.of("latest", "canary")), "latest")
                .equals("canary"),
            readProbability(section, "traffic", 0.1),
            readProbability(section, "significance", 0.05),
            section.get("min_improvement", Setting.NOT_NEGATIVE, 0.03),
            section.get("min_samples", SAMPLE_COUNT, hasJoin ? 100L : 20L),
            section.get("max_samples", SAMPLE_COUNT, hasJoin ? 200_000L : 1000L),
            section.get("screening_samples", Setting.count(0, Long.MAX_VALUE), 1000L),
            section.get("interval", Setting.count(1, Long.MAX_VALUE), 100L),
            section.get("rollback_after", Setting.integer(1, 1000).orNone(), Optional.empty()));
    if (settings.maxSamples < settings.minSamples) {
      throw section.error(
          "max_samples",
          "is "
              + settings.maxSamples
              + "; expected at least rollout.min_samples="
              + settings.minSamples);
    }
    return settings;
  }

  private static double readProbability(Section section, String key, double defaultValue) {
    double value = section.get(key, Setting.FRACTION, defaultValue);
    if (value == 0 || value == 1) {
      throw section.error(key, "must be above 0 and below 1, not " + value);
    }
    return value;
  }
}
