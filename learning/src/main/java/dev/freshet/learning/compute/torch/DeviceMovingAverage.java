package dev.freshet.learning.compute.torch;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDArrays;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.backend.MovingAverage;

/** Runs the same operators for any number of averages, on device tensors only. */
final class DeviceMovingAverage implements MovingAverage {
  private final NDArray means;
  private final NDArray counts;
  private final NDArray window;
  private final NDArray zero;
  private final NDArray one;
  private final NDArray infinity;

  DeviceMovingAverage(NDArray means, NDArray counts, int window) {
    this.means = means;
    this.counts = counts;
    this.window = Parameters.createVector(means.getManager(), (float) window);
    zero = Parameters.createVector(means.getManager(), 0);
    one = Parameters.createVector(means.getManager(), 1);
    infinity = Parameters.createVector(means.getManager(), Float.POSITIVE_INFINITY);
  }

  @Override
  public void addSamples(Matrix row) {
    NDArray samples = row.toTensor().reshape(-1);
    NDArray finite = samples.abs().lt(infinity);
    counts.addi(finite.logicalAnd(counts.lt(window)));
    NDArray divisors = counts.maximum(one);
    means.addi(NDArrays.where(finite, samples, means).divi(divisors).subi(means.div(divisors)));
  }

  @Override
  public void clear() {
    means.muli(zero);
    counts.muli(zero);
  }
}
