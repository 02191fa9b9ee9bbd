package dev.freshet.learning.compute.cpu;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.backend.Adam;
import java.util.List;
import java.util.stream.Stream;

/** Adam on the CPU. A non-finite step aborts the update before it changes any state. */
final class CpuAdam implements Adam {
  private final List<CpuAdamState> states;
  private Hyperparameters hyperparameters = new Hyperparameters(0, 0, 0);
  private float smoothedLoss;
  private float smoothedNorm;
  private long stepCount;

  /** Aborts the current update. {@link CpuBackend#runUpdate} catches it. */
  static final class NonFiniteStepException extends RuntimeException {
    private static final long serialVersionUID = 1L;
  }

  CpuAdam(List<Parameters> parameters, WorkerPool workers) {
    states = parameters.stream().map(vector -> new CpuAdamState(vector, workers)).toList();
  }

  @Override
  public void setHyperparameters(Hyperparameters hyperparameters) {
    this.hyperparameters = hyperparameters;
  }

  @Override
  public void applyStep(NDArray loss, List<NDArray> gradients) {
    StepInputs inputs = hyperparameters.computeStepInputs(stepCount + 1);
    double squaredNorm = 0;
    for (int i = 0; i < states.size(); i++) {
      squaredNorm += states.get(i).setGradient(gradients.get(i));
    }
    float currentLoss = Workspace.getBuffer(loss).get(0);
    if (!Float.isFinite(currentLoss) || !Double.isFinite(squaredNorm)) {
      throw new NonFiniteStepException();
    }
    smoothedLoss +=
        (float) (((double) currentLoss - smoothedLoss) / (double) inputs.smoothingWindow());
    double norm = Math.sqrt(squaredNorm);
    smoothedNorm += (float) ((norm - smoothedNorm) / (double) inputs.smoothingWindow());
    float scale = (float) Math.min(1, inputs.maxNorm() / (norm + NORM_EPSILON));
    states.forEach(state -> state.applyStep(inputs, scale));
    stepCount++;
  }

  @Override
  public long getStepCount() {
    return stepCount;
  }

  @Override
  public Averages getAverages() {
    return new Averages(smoothedLoss, smoothedNorm);
  }

  @Override
  public List<float[]> getMoments() {
    return states.stream()
        .flatMap(vector -> Stream.of(vector.getMean(), vector.getVariance()))
        .toList();
  }

  @Override
  public void loadState(long stepCount, Averages averages, List<float[]> moments) {
    this.stepCount = stepCount;
    smoothedLoss = averages.loss();
    smoothedNorm = averages.gradientNorm();
    for (int i = 0; i < states.size(); i++) {
      states.get(i).loadMoments(moments.get(2 * i), moments.get(2 * i + 1));
    }
  }
}
