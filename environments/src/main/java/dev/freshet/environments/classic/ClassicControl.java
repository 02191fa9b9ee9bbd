package dev.freshet.environments.classic;

import dev.freshet.environments.Environment;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import java.util.List;
import java.util.random.RandomGenerator;

/** The base class of environments with a low-dimensional state vector and a time limit. */
abstract class ClassicControl implements Environment {
  private final Spaces spaces;
  private final int timeLimit;
  private double[] state = {};
  private int elapsedSteps;

  ClassicControl(int observationSize, Space action, int timeLimit) {
    spaces = new Spaces(new Space.Array(List.of(observationSize)), action);
    this.timeLimit = timeLimit;
  }

  abstract double[] sampleInitialState(RandomGenerator random);

  /** Advances {@code state} in place by one time step, and returns the reward. */
  abstract double advanceState(double[] state, float action);

  abstract boolean isTerminal(double[] state);

  double[] computeObservation(double[] state) {
    return state;
  }

  @Override
  public final Spaces spaces() {
    return spaces;
  }

  @Override
  public final float[] reset(RandomGenerator random) {
    return resetToState(sampleInitialState(random));
  }

  final float[] resetToState(double[] initialState) {
    state = initialState;
    elapsedSteps = 0;
    return getObservation();
  }

  @Override
  public final Step step(float[] action) {
    double reward = advanceState(state, action[0]);
    return new Step(getObservation(), reward, isTerminal(state), ++elapsedSteps >= timeLimit);
  }

  private float[] getObservation() {
    double[] exact = computeObservation(state);
    float[] rounded = new float[exact.length];
    for (int i = 0; i < exact.length; i++) {
      rounded[i] = (float) exact[i];
    }
    return rounded;
  }

  static double clampSymmetric(double value, double limit) {
    return Math.clamp(value, -limit, limit);
  }

  /** Wraps {@code angle} to the range from -pi to pi. */
  static double wrapAngle(double angle) {
    return Math.IEEEremainder(angle, 2 * Math.PI);
  }
}
