package dev.freshet.policy.estimation;

/** A closed interval of rewards, which is empty if {@code min > max}. */
record RewardBounds(double min, double max) {
  static final RewardBounds EMPTY =
      new RewardBounds(Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY);

  /** Returns these bounds, extended to {@code reward} if it is finite. */
  RewardBounds includeReward(double reward) {
    return Double.isFinite(reward) && (reward < min || reward > max)
        ? new RewardBounds(Math.min(min, reward), Math.max(max, reward))
        : this;
  }
}
