package dev.freshet.schemas.config;

import java.util.Optional;

/**
 * The {@code evaluation} section.
 *
 * @param episodes the number of greedy episodes for each evaluated version
 * @param interval the minimum number of versions between evaluations; if empty, a time budget
 *     decides
 * @param maxSteps the step count at which an evaluation episode is truncated
 */
public record EvaluationSettings(int episodes, Optional<Long> interval, long maxSteps) {
  public static final String KEY = "evaluation";
  public static final long DEFAULT_MAX_STEPS = 10_000;

  private static final Setting<Optional<Integer>> EPISODES = Setting.integer(1, 10_000).orNone();
  private static final Optional<Integer> DEFAULT_EPISODES = Optional.of(10);

  /**
   * Returns empty if evaluation is disabled.
   *
   * @param supported whether the config names an environment with episodes
   * @param simulated whether another instance of that environment can be assumed to be harmless
   */
  static Optional<EvaluationSettings> read(Section root, boolean supported, boolean simulated) {
    Section section = root.sectionWithShorthand(KEY, "episodes");
    Optional<Integer> episodes;
    if (!supported) {
      episodes = section.get("episodes", EPISODES, Optional.empty());
    } else if (simulated) {
      episodes =
          section.getWithPreviousDefault("episodes", EPISODES, DEFAULT_EPISODES, Optional.empty());
    } else {
      boolean requested = section.has("interval") || section.has("max_steps");
      episodes = section.get("episodes", EPISODES, DEFAULT_EPISODES.filter(any -> requested));
    }
    if (episodes.isPresent() && !supported) {
      throw section.error(
          "episodes", "must be none, unless env names an environment that is not a game");
    }
    Optional<Long> interval =
        section.get("interval", Setting.count(1, Long.MAX_VALUE).orAuto(), Optional.empty());
    long maxSteps = section.get("max_steps", Setting.count(1, Long.MAX_VALUE), DEFAULT_MAX_STEPS);
    return episodes.map(count -> new EvaluationSettings(count, interval, maxSteps));
  }
}
