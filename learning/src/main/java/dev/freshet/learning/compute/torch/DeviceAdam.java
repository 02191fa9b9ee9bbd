package dev.freshet.learning.compute.torch;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDArrays;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.RowOps;
import dev.freshet.learning.compute.backend.Adam;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Adam on the device of its parameters. Every step runs the same operators on device tensors only:
 * the hyperparameters are an input tensor, and the bias correction comes from a step counter on the
 * device. A step cannot branch on a non-finite value, so it selects neutral coefficients instead.
 */
final class DeviceAdam implements Adam {
  private static final Shape SCALAR_SHAPE = new Shape(1);

  private final NDManager manager;
  private final NonFiniteCounter nonFiniteCounter;
  private final List<VectorState> vectors = new ArrayList<>();

  /** The moments of all vectors, concatenated, so that one operator covers them all. */
  private final NDArray means;

  private final NDArray variances;

  /** The components of {@link Averages}. */
  private final NDArray averages;

  /** The learning rate, the decay factor and the maximum norm. */
  private final NDArray hyperparameterTensor;

  /**
   * The number of the next step. In {@code FLOAT64}, as 1 - beta^t loses digits to cancellation.
   */
  private final NDArray stepNumber;

  private final NDArray betas;
  private final NDArray zero;
  private final NDArray one;
  private final NDArray infinity;
  private final NDArray epsilon;
  private final NDArray normEpsilon;
  private final NDArray smoothingWindow;
  private @Nullable Hyperparameters hyperparameters;
  private long stepCount;

  /** A parameter vector, and its range {@code [from, to)} in the concatenated tensors. */
  private record VectorState(NDArray values, long from, long to) {
    NDArray sliceFrom(NDArray concatenated) {
      return RowOps.sliceRows(concatenated, from, to);
    }
  }

  DeviceAdam(NDManager manager, List<Parameters> parameters, NonFiniteCounter nonFiniteCounter) {
    this.manager = manager;
    this.nonFiniteCounter = nonFiniteCounter;
    long size = 0;
    for (Parameters vector : parameters) {
      vectors.add(new VectorState(vector.values(), size, size + vector.values().size()));
      size += vector.values().size();
    }
    means = manager.zeros(new Shape(size));
    variances = manager.zeros(new Shape(size));
    averages = manager.zeros(new Shape(2));
    hyperparameterTensor = manager.zeros(new Shape(3));
    stepNumber = manager.ones(SCALAR_SHAPE, DataType.FLOAT64);
    betas = manager.create(new float[] {BETA_1, BETA_2});
    zero = createScalar(0);
    one = createScalar(1);
    infinity = createScalar(Float.POSITIVE_INFINITY);
    epsilon = createScalar((float) EPSILON);
    normEpsilon = createScalar(NORM_EPSILON);
    smoothingWindow = createScalar(SMOOTHING_WINDOW);
  }

  private NDArray createScalar(float value) {
    return manager.full(SCALAR_SHAPE, value);
  }

  @Override
  public void setHyperparameters(Hyperparameters next) {
    if (!next.equals(hyperparameters)) {
      hyperparameters = next;
      Parameters.copyInPlace(
          hyperparameterTensor,
          (float) next.learningRate(),
          next.getDecayFactor(),
          (float) next.maxNorm());
    }
  }

  @Override
  public void applyStep(NDArray loss, List<NDArray> gradients) {
    NDList inputs = hyperparameterTensor.split(3);
    NDArray learningRate = inputs.get(0);
    NDArray decayFactor = inputs.get(1);
    NDArray maxNorm = inputs.get(2);
    NDArray currentLoss = loss.stopGradient().reshape(SCALAR_SHAPE);
    NDArray gradient =
        gradients.size() == 1 ? gradients.getFirst() : NDArrays.concat(new NDList(gradients));
    NDArray norm = gradient.dot(gradient).sqrt().reshape(SCALAR_SHAPE);
    NDArray applies =
        nonFiniteCounter.recordStep(this, currentLoss.abs().maximum(norm).lt(infinity));
    averages.addi(
        select(applies, currentLoss.concat(norm).subi(averages), zero)
            .divi(stepNumber.toType(DataType.FLOAT32, false).minimum(smoothingWindow)));

    NDArray scale = maxNorm.div(norm.add(normEpsilon)).minimum(one);
    updateMoments(select(applies, gradient.mul(scale), zero), select(applies, betas, one));
    NDArray deltas = computeDeltas(select(applies, learningRate, zero));
    NDArray appliedDecayFactor = select(applies, decayFactor, one);
    vectors.forEach(
        vector -> vector.values().muli(appliedDecayFactor).subi(vector.sliceFrom(deltas)));
    stepNumber.addi(applies);
    stepCount++;
  }

  /** Returns {@code values} if the scalar {@code condition} is true, otherwise {@code fallback}. */
  private static NDArray select(NDArray condition, NDArray values, NDArray fallback) {
    return NDArrays.where(condition.broadcast(values.getShape()), values, fallback);
  }

  /** Overwrites {@code gradient}. */
  private void updateMoments(NDArray gradient, NDArray decayRates) {
    NDList decays = decayRates.split(2);
    NDList weights = one.sub(decayRates).split(2);
    means.muli(decays.get(0)).addi(gradient.mul(weights.get(0)));
    variances.muli(decays.get(1)).addi(gradient.muli(gradient).muli(weights.get(1)));
  }

  /** Returns the amounts to subtract from the parameters, with bias correction. */
  private NDArray computeDeltas(NDArray learningRate) {
    NDList corrections = one.sub(betas.pow(stepNumber)).toType(DataType.FLOAT32, false).split(2);
    NDArray varianceCorrection = corrections.get(1).sqrt();
    return means
        .mul(learningRate.mul(varianceCorrection).divi(corrections.get(0)))
        .divi(variances.sqrt().addi(epsilon.mul(varianceCorrection)));
  }

  /** Removes a step that turned out to be masked from the step count. */
  void decrementStepCount() {
    stepCount--;
  }

  @Override
  public long getStepCount() {
    return stepCount;
  }

  @Override
  public Averages getAverages() {
    float[] values = DeviceToHost.readFloats(averages);
    return new Averages(values[0], values[1]);
  }

  @Override
  public List<float[]> getMoments() {
    List<float[]> moments = new ArrayList<>();
    for (VectorState vector : vectors) {
      try (NDArray mean = vector.sliceFrom(means);
          NDArray variance = vector.sliceFrom(variances)) {
        moments.add(DeviceToHost.readFloats(mean));
        moments.add(DeviceToHost.readFloats(variance));
      }
    }
    return moments;
  }

  @Override
  public void loadState(long stepCount, Averages stored, List<float[]> moments) {
    this.stepCount = stepCount;
    try (NDArray source = manager.create(new double[] {stepCount + 1.0})) {
      Parameters.copyInPlace(stepNumber, source);
    }
    Parameters.copyInPlace(averages, stored.loss(), stored.gradientNorm());
    for (int i = 0; i < vectors.size(); i++) {
      try (NDArray mean = vectors.get(i).sliceFrom(means);
          NDArray variance = vectors.get(i).sliceFrom(variances)) {
        Parameters.copyInPlace(mean, moments.get(2 * i));
        Parameters.copyInPlace(variance, moments.get(2 * i + 1));
      }
    }
  }
}
