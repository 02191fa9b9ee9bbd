package dev.freshet.environments.classic;

import dev.freshet.schemas.Space;
import java.util.random.RandomGenerator;

/** An underpowered car in a valley (Moore, 1990). The state is position and velocity. */
public final class MountainCar extends ClassicControl {
  private static final double MIN_POSITION = -1.2;
  private static final double MAX_POSITION = 0.6;
  private static final double GOAL_POSITION = 0.5;
  private static final double MAX_SPEED = 0.07;
  private static final double FORCE = 0.001;
  private static final double GRAVITY = 0.0025;

  public MountainCar() {
    super(2, new Space.Discrete(3), 200);
  }

  @Override
  double[] sampleInitialState(RandomGenerator random) {
    return new double[] {random.nextDouble(-0.6, -0.4), 0};
  }

  @Override
  double advanceState(double[] state, float action) {
    double speed =
        clampSymmetric(
            state[1] + (action - 1) * FORCE - GRAVITY * Math.cos(3 * state[0]), MAX_SPEED);
    state[0] = Math.clamp(state[0] + speed, MIN_POSITION, MAX_POSITION);
    state[1] = state[0] == MIN_POSITION ? Math.max(0, speed) : speed;
    return -1;
  }

  @Override
  boolean isTerminal(double[] state) {
    return state[0] >= GOAL_POSITION && state[1] >= 0;
  }
}
