package dev.freshet.environments;

import java.util.random.RandomGenerator;

/** Truncates each episode after a fixed number of steps. */
final class TimeLimit extends EnvironmentWrapper {
  private final int maxSteps;
  private final boolean replacesTruncation;
  private int elapsedSteps;

  /**
   * Wraps {@code delegate}.
   *
   * @param replacesTruncation whether to ignore the truncation of {@code delegate}, because it is
   *     only a time limit
   */
  TimeLimit(Environment delegate, int maxSteps, boolean replacesTruncation) {
    super(delegate);
    this.maxSteps = maxSteps;
    this.replacesTruncation = replacesTruncation;
  }

  @Override
  public float[] reset(RandomGenerator random) {
    elapsedSteps = 0;
    return delegate.reset(random);
  }

  @Override
  public Step step(float[] action) {
    Step step = delegate.step(action);
    boolean truncated = ++elapsedSteps >= maxSteps || (step.truncated() && !replacesTruncation);
    return new Step(
        step.observation(), step.reward(), step.terminated(), truncated, step.executed());
  }
}
