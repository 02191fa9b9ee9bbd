package dev.freshet.environments.classic;

import dev.freshet.schemas.Space;
import java.util.List;
import java.util.random.RandomGenerator;

/**
 * The swing-up task for a pendulum of unit mass and length. The state is angle and angular
 * velocity.
 */
public final class Pendulum extends ClassicControl {
  private static final float MAX_TORQUE = 2;
  private static final double MAX_SPEED = 8;
  private static final double GRAVITY = 10;
  private static final double TIME_STEP_SECONDS = 0.05;

  public Pendulum() {
    super(3, new Space.Box(List.of(-MAX_TORQUE), List.of(MAX_TORQUE)), 200);
  }

  @Override
  double[] sampleInitialState(RandomGenerator random) {
    return new double[] {random.nextDouble(-Math.PI, Math.PI), random.nextDouble(-1, 1)};
  }

  @Override
  double advanceState(double[] state, float action) {
    double torque = clampSymmetric(action, MAX_TORQUE);
    double angle = wrapAngle(state[0]);
    double cost = angle * angle + 0.1 * state[1] * state[1] + 0.001 * torque * torque;
    state[1] =
        clampSymmetric(
            state[1] + TIME_STEP_SECONDS * (1.5 * GRAVITY * Math.sin(state[0]) + 3 * torque),
            MAX_SPEED);
    state[0] += TIME_STEP_SECONDS * state[1];
    return -cost;
  }

  @Override
  boolean isTerminal(double[] state) {
    return false;
  }

  @Override
  double[] computeObservation(double[] state) {
    return new double[] {Math.cos(state[0]), Math.sin(state[0]), state[1]};
  }
}
