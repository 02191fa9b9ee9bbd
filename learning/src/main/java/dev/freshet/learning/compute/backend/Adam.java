package dev.freshet.learning.compute.backend;

import ai.djl.ndarray.NDArray;
import java.util.List;

/**
 * The state and the update rule of AdamW, over several parameter vectors.
 *
 * <p>All implementations treat a non-finite loss or gradient norm alike. That step, and every later
 * step of the same update, changes neither the parameters (by momentum or weight decay), nor the
 * moments, the step count or the averages.
 */
public interface Adam {
  float BETA_1 = 0.9f;
  float BETA_2 = 0.999f;

  double EPSILON = 1e-8;

  /** The number of steps over which the reported loss is averaged. */
  int SMOOTHING_WINDOW = 100;

  /** Added to the gradient norm in clipping, to prevent division by zero. */
  float NORM_EPSILON = 1e-6f;

  /**
   * The settings that can change between steps.
   *
   * @param weightDecay the coefficient of the decoupled weight decay
   * @param maxNorm the L2 norm to which the gradient is clipped
   */
  record Hyperparameters(double learningRate, double weightDecay, double maxNorm) {
    public float getDecayFactor() {
      return (float) (1 - learningRate * weightDecay);
    }

    /** Returns the inputs of step {@code stepNumber}, which counts from 1. */
    public StepInputs computeStepInputs(long stepNumber) {
      double varianceCorrection = Math.sqrt(1 - StrictMath.pow(BETA_2, (double) stepNumber));
      double meanCorrection = 1 - StrictMath.pow(BETA_1, (double) stepNumber);
      return new StepInputs(
          (float) (learningRate * varianceCorrection / meanCorrection),
          (float) (EPSILON * varianceCorrection),
          getDecayFactor(),
          maxNorm,
          Math.min(stepNumber, SMOOTHING_WINDOW));
    }
  }

  /**
   * The scalar inputs of one step, for an implementation that runs on the host.
   *
   * @param stepSize the learning rate, including bias correction
   * @param epsilon the term added to the denominator, including bias correction
   * @param decayFactor the factor by which weight decay scales the parameters before the step
   * @param maxNorm the L2 norm to which the gradient is clipped
   * @param smoothingWindow the number of steps over which the reported loss is averaged
   */
  record StepInputs(
      float stepSize, float epsilon, float decayFactor, double maxNorm, long smoothingWindow) {}

  /** Moving averages over about {@link #SMOOTHING_WINDOW} steps. The norm is before clipping. */
  record Averages(float loss, float gradientNorm) {}

  /** Sets the hyperparameters of later steps. Call before the first step. */
  void setHyperparameters(Hyperparameters hyperparameters);

  /** Takes one step. {@code gradients} has one tensor for each parameter vector. */
  void applyStep(NDArray loss, List<NDArray> gradients);

  /** Returns the number of applied steps. See {@link Backend#awaitUpdate}. */
  long getStepCount();

  Averages getAverages();

  /** Returns the mean and then the variance of each parameter vector. */
  List<float[]> getMoments();

  void loadState(long stepCount, Averages averages, List<float[]> moments);
}
