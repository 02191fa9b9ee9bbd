package dev.freshet.environments.classic;

import dev.freshet.schemas.Space;
import java.util.random.RandomGenerator;

/**
 * A pole on a cart (Barto, Sutton and Anderson, 1983). The state is position, velocity, angle and
 * angular velocity.
 */
public final class CartPole extends ClassicControl {
  private static final double GRAVITY = 9.8;
  private static final double POLE_MASS = 0.1;
  private static final double TOTAL_MASS = 1.1;
  private static final double HALF_LENGTH = 0.5;
  private static final double FORCE_MAGNITUDE = 10;
  private static final double TIME_STEP_SECONDS = 0.02;

  public CartPole() {
    super(4, new Space.Discrete(2), 500);
  }

  @Override
  double[] sampleInitialState(RandomGenerator random) {
    return random.doubles(4, -0.05, 0.05).toArray();
  }

  @Override
  double advanceState(double[] state, float action) {
    double sin = Math.sin(state[2]);
    double cos = Math.cos(state[2]);
    double moment = POLE_MASS * HALF_LENGTH;
    double forcePerMass =
        ((action == 1 ? FORCE_MAGNITUDE : -FORCE_MAGNITUDE) + moment * state[3] * state[3] * sin)
            / TOTAL_MASS;
    double angularAcceleration =
        (GRAVITY * sin - cos * forcePerMass)
            / (HALF_LENGTH * (4.0 / 3 - POLE_MASS * cos * cos / TOTAL_MASS));
    state[0] += TIME_STEP_SECONDS * state[1];
    state[1] +=
        TIME_STEP_SECONDS * (forcePerMass - moment * angularAcceleration * cos / TOTAL_MASS);
    state[2] += TIME_STEP_SECONDS * state[3];
    state[3] += TIME_STEP_SECONDS * angularAcceleration;
    return 1;
  }

  @Override
  boolean isTerminal(double[] state) {
    return Math.abs(state[0]) > 2.4 || Math.abs(state[2]) > Math.toRadians(12);
  }
}
