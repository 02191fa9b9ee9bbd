package dev.freshet.dashboard.model;

/** One value of a named time series, such as {@code loss/critic}. */
public record MetricSample(String name, RunPosition position, double value) {
  // Series names are persisted in history.json and are public TensorBoard tags: do not change them.
  static final String EPISODE_RETURN = "episode/return";
  static final String MEAN_RETURN = "episode/mean_return";
  static final String EPISODE_LENGTH = "episode/length";
  static final String EVALUATION_RETURN = "evaluation/mean_return";
  static final String EVALUATION_SUCCESS_RATE = "evaluation/success_rate";
  static final String STABLE_VERSION = "rollout/stable_version";
  static final String STEP_RATE = "rate/steps";
  static final String UPDATE_RATE = "rate/updates";
  static final String REPLAY_FILL = "replay/fill";
  static final String POLICY_LAG = "steps/lag";
  static final String INTERVENTION_RATE = "steps/intervention_rate";
  static final String MEAN_REWARD = "decisions/mean_reward";
  static final String VALIDATION_LOSS = "loss/validation";
  static final String LOSS_PREFIX = "loss/";
  static final String LEARNER_METRIC_PREFIX = "learner/";

  /**
   * A run's position on each x-axis.
   *
   * @param steps the number of steps received
   * @param updates the number of updates applied
   * @param seconds the learner's uptime
   * @param millis the epoch timestamp
   */
  public record RunPosition(long steps, long updates, double seconds, long millis) {}

  /** Returns whether the x-axis is the update count, which can advance while no steps arrive. */
  public boolean isIndexedByUpdates() {
    return name.startsWith(LOSS_PREFIX) || name.startsWith(LEARNER_METRIC_PREFIX);
  }
}
