package dev.freshet.learning.compute;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.backend.Adam;
import dev.freshet.learning.compute.backend.GradientTape;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.state.SnapshotSectionInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** AdamW with PyTorch's betas and epsilon. */
public final class Optimizer {
  /** The format version of its checkpoint section. Version 2 added the gradient norm. */
  static final int FORMAT_VERSION = 2;

  private final GradientTape tape;
  private double learningRate;
  private double rateFactor = 1;
  private Regularization regularization;
  private final List<Parameters> parameters;
  private final Adam adam;

  /**
   * Weight decay and gradient clipping.
   *
   * @param weightDecay the coefficient of AdamW's decoupled weight decay
   * @param maxNorm the maximum L2 norm of the gradient over all of the optimizer's parameters
   */
  public record Regularization(double weightDecay, double maxNorm) {
    public static final Regularization NONE = new Regularization(0, Double.POSITIVE_INFINITY);
  }

  Optimizer(
      GradientTape tape,
      double learningRate,
      Regularization regularization,
      List<Parameters> parameters,
      Adam adam) {
    this.tape = tape;
    this.learningRate = learningRate;
    this.regularization = regularization;
    this.parameters = parameters;
    this.adam = adam;
    applyHyperparameters();
  }

  /** Replaces the regularization from the next step on. */
  public void setRegularization(Regularization regularization) {
    this.regularization = regularization;
    applyHyperparameters();
  }

  /** Multiplies the trainer's learning rate by {@code factor}, for this optimizer's later steps. */
  public void setRateFactor(double factor) {
    rateFactor = factor;
    applyHyperparameters();
  }

  void setLearningRate(double learningRate) {
    this.learningRate = learningRate;
    applyHyperparameters();
  }

  private void applyHyperparameters() {
    adam.setHyperparameters(
        new Adam.Hyperparameters(
            rateFactor * learningRate, regularization.weightDecay(), regularization.maxNorm()));
  }

  /**
   * Backpropagates a loss and takes one step. If the loss or its gradient is not finite, this step
   * and the later steps of the same update leave all parameters and optimizer state unchanged.
   *
   * @param objective a scalar loss, computed from forward passes made since the last step of any
   *     optimizer
   */
  public void minimize(NDArray objective) {
    tape.runBackward(objective, tape.getUnitGradient());
    applyStep(objective);
  }

  /**
   * Takes one step as {@link #minimize(NDArray)} does, for an {@code objective} with one element.
   */
  public void minimize(Matrix objective) {
    applyStep(objective.backward());
  }

  private void applyStep(NDArray objective) {
    List<NDArray> gradients = new ArrayList<>(parameters.size());
    parameters.forEach(vector -> gradients.add(tape.getGradient(vector)));
    tape.clear();
    adam.applyStep(objective, gradients);
  }

  long getStepCount() {
    return adam.getStepCount();
  }

  Adam.Averages getAverages() {
    return adam.getAverages();
  }

  void writeState(DataOutput out) throws IOException {
    out.writeLong(adam.getStepCount());
    Adam.Averages averages = adam.getAverages();
    out.writeFloat(averages.loss());
    out.writeFloat(averages.gradientNorm());
    for (float[] moment : adam.getMoments()) {
      Snapshot.writeFloats(out, moment);
    }
  }

  void readState(SnapshotSectionInput in) throws IOException {
    long stepCount = in.readLong();
    Adam.Averages averages =
        new Adam.Averages(in.readFloat(), in.getFormatVersion() < 2 ? 0 : in.readFloat());
    List<float[]> moments = new ArrayList<>();
    while (moments.size() < 2 * parameters.size()) {
      moments.add(Snapshot.readFloats(in));
    }
    adam.loadState(stepCount, averages, moments);
  }
}
