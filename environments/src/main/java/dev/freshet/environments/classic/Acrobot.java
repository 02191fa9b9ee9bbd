package dev.freshet.environments.classic;

import dev.freshet.schemas.Space;
import java.util.Arrays;
import java.util.random.RandomGenerator;

/**
 * A two-link pendulum with unit mass, length and inertia, actuated at the middle joint, using the
 * equations in Sutton and Barto's book. The state is both angles, then both angular velocities.
 */
public final class Acrobot extends ClassicControl {
  private static final double GRAVITY = 9.8;
  private static final double TIME_STEP_SECONDS = 0.2;

  /** The distance from a link's joint to its center of mass. */
  private static final double CENTER_OF_MASS = 0.5;

  public Acrobot() {
    super(6, new Space.Discrete(3), 500);
  }

  @Override
  double[] sampleInitialState(RandomGenerator random) {
    return random.doubles(4, -0.1, 0.1).toArray();
  }

  /** One fourth-order Runge-Kutta step. */
  @Override
  double advanceState(double[] state, float action) {
    double torque = action - 1;
    double[] a = computeDerivatives(state, torque);
    double[] b = computeDerivatives(extrapolateState(state, a, TIME_STEP_SECONDS / 2), torque);
    double[] c = computeDerivatives(extrapolateState(state, b, TIME_STEP_SECONDS / 2), torque);
    double[] d = computeDerivatives(extrapolateState(state, c, TIME_STEP_SECONDS), torque);
    Arrays.setAll(
        state, i -> state[i] + TIME_STEP_SECONDS / 6 * (a[i] + 2 * b[i] + 2 * c[i] + d[i]));
    state[0] = wrapAngle(state[0]);
    state[1] = wrapAngle(state[1]);
    state[2] = clampSymmetric(state[2], 4 * Math.PI);
    state[3] = clampSymmetric(state[3], 9 * Math.PI);
    return isTerminal(state) ? 0 : -1;
  }

  private static double[] extrapolateState(double[] state, double[] derivatives, double seconds) {
    double[] extrapolated = new double[state.length];
    Arrays.setAll(extrapolated, i -> state[i] + seconds * derivatives[i]);
    return extrapolated;
  }

  private static double[] computeDerivatives(double[] state, double torque) {
    double cosTerm = CENTER_OF_MASS * Math.cos(state[1]);
    double sinTerm = CENTER_OF_MASS * Math.sin(state[1]);
    double outerInertia = CENTER_OF_MASS * CENTER_OF_MASS + 1;
    double totalInertia = 2 * outerInertia + 1 + 2 * cosTerm;
    double coupling = outerInertia + cosTerm;
    double outerLoad = CENTER_OF_MASS * GRAVITY * Math.sin(state[0] + state[1]);
    double totalLoad =
        outerLoad
            + (CENTER_OF_MASS + 1) * GRAVITY * Math.sin(state[0])
            - sinTerm * state[3] * (state[3] + 2 * state[2]);
    double outerAcceleration =
        (torque + coupling / totalInertia * totalLoad - sinTerm * state[2] * state[2] - outerLoad)
            / (outerInertia - coupling * coupling / totalInertia);
    return new double[] {
      state[2],
      state[3],
      -(coupling * outerAcceleration + totalLoad) / totalInertia,
      outerAcceleration
    };
  }

  @Override
  boolean isTerminal(double[] state) {
    return -Math.cos(state[0]) - Math.cos(state[0] + state[1]) > 1;
  }

  @Override
  double[] computeObservation(double[] state) {
    return new double[] {
      Math.cos(state[0]),
      Math.sin(state[0]),
      Math.cos(state[1]),
      Math.sin(state[1]),
      state[2],
      state[3]
    };
  }
}
