package dev.freshet.learning.compute.cpu;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.backend.Adam;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * Adam's moments for one parameter vector, on the Java heap. One fused pass replaces the dozen
 * passes of DJL's step.
 */
final class CpuAdamState {
  private static final int TILE_SIZE = 1024;

  private static final int TILES_PER_TASK = 16;

  /** The cost of one tile's step, in matrix-product multiplications of equal duration. */
  private static final long MULTIPLICATIONS_PER_TILE = 60 * TILE_SIZE;

  /**
   * Adding and subtracting this value flushes a decaying moment to zero before it becomes
   * subnormal, which is slow.
   */
  private static final float SUBNORMAL_FLUSH = 1e-25f;

  private final FloatBuffer values;

  /**
   * Stored in tiles, because the JIT compiler vectorizes only loops whose arrays share an index.
   */
  private final float[][] means;

  private final float[][] variances;
  private FloatBuffer gradient = FloatBuffer.allocate(0);
  private final double[] squaredNorms;
  private final WorkerPool workers;

  CpuAdamState(Parameters parameters, WorkerPool workers) {
    this.workers = workers;
    values = Workspace.getBuffer(parameters.values());
    means = allocateTiles(values.capacity());
    variances = allocateTiles(values.capacity());
    squaredNorms = new double[Math.ceilDiv(means.length, TILES_PER_TASK)];
  }

  private static float[][] allocateTiles(int count) {
    return IntStream.iterate(0, offset -> offset < count, offset -> offset + TILE_SIZE)
        .mapToObj(offset -> new float[Math.min(TILE_SIZE, count - offset)])
        .toArray(float[][]::new);
  }

  /** Sets the gradient for the next step, and returns its squared L2 norm. */
  double setGradient(NDArray gradient) {
    this.gradient = Workspace.getBuffer(gradient);
    forEachTileRange((from, to, scratch) ->
        squaredNorms[from / TILES_PER_TASK] = computeSquaredNorm(from, to, scratch));
    double sum = 0;
    for (double squaredNorm : squaredNorms) {
      sum += squaredNorm;
    }
    return sum;
  }

  private double computeSquaredNorm(int fromTile, int toTile, ArrayPool scratch) {
    float[] gradientTile = scratch.allocate(1, TILE_SIZE);
    float[] sums = scratch.allocate(1, TILE_SIZE);
    int width = means[fromTile].length;
    Arrays.fill(sums, 0, width, 0);
    for (int tile = fromTile; tile < toTile; tile++) {
      int count = means[tile].length;
      gradient.get(tile * TILE_SIZE, gradientTile, 0, count);
      Elementwise.multiply(gradientTile, gradientTile, gradientTile, 0, count);
      Elementwise.add(sums, gradientTile, sums, 0, count);
    }
    return Elementwise.sumElements(sums, 0, width);
  }

  private void forEachTileRange(WorkerPool.Task task) {
    workers.forEachRange(
        means.length, TILES_PER_TASK, means.length * MULTIPLICATIONS_PER_TILE, task);
  }

  void applyStep(Adam.StepInputs inputs, float scale) {
    forEachTileRange((from, to, scratch) -> applyStep(inputs, scale, from, to, scratch));
  }

  private void applyStep(
      Adam.StepInputs inputs, float scale, int fromTile, int toTile, ArrayPool scratch) {
    float[] valueTile = scratch.allocate(1, TILE_SIZE);
    float[] gradientTile = scratch.allocate(1, TILE_SIZE);
    for (int tile = fromTile; tile < toTile; tile++) {
      int count = means[tile].length;
      values.get(tile * TILE_SIZE, valueTile, 0, count);
      gradient.get(tile * TILE_SIZE, gradientTile, 0, count);
      updateMoments(means[tile], variances[tile], gradientTile, scale);
      updateParameters(
          valueTile,
          means[tile],
          variances[tile],
          inputs.stepSize(),
          inputs.epsilon(),
          inputs.decayFactor());
      values.put(tile * TILE_SIZE, valueTile, 0, count);
    }
  }

  private static void updateMoments(float[] mean, float[] variance, float[] gradient, float scale) {
    for (int i = 0; i < mean.length; i++) {
      mean[i] =
          Adam.BETA_1 * mean[i]
              + (1 - Adam.BETA_1) * (scale * gradient[i])
              + SUBNORMAL_FLUSH
              - SUBNORMAL_FLUSH;
    }
    for (int i = 0; i < variance.length; i++) {
      float scaled = scale * gradient[i];
      variance[i] =
          Adam.BETA_2 * variance[i]
              + (1 - Adam.BETA_2) * scaled * scaled
              + SUBNORMAL_FLUSH
              - SUBNORMAL_FLUSH;
    }
  }

  private static void updateParameters(
      float[] values,
      float[] mean,
      float[] variance,
      float stepSize,
      float epsilon,
      float decayFactor) {
    for (int i = 0; i < mean.length; i++) {
      values[i] =
          decayFactor * values[i] - stepSize * mean[i] / ((float) Math.sqrt(variance[i]) + epsilon);
    }
  }

  float[] getMean() {
    return concatTiles(means);
  }

  float[] getVariance() {
    return concatTiles(variances);
  }

  private float[] concatTiles(float[][] tiles) {
    FloatBuffer flat = FloatBuffer.allocate(values.capacity());
    Arrays.stream(tiles).forEach(flat::put);
    return flat.array();
  }

  void loadMoments(float[] mean, float[] variance) {
    Arrays.stream(means).forEach(FloatBuffer.wrap(mean)::get);
    Arrays.stream(variances).forEach(FloatBuffer.wrap(variance)::get);
  }
}
