package dev.freshet.learning.compute.nn;

import java.nio.FloatBuffer;
import java.util.random.RandomGenerator;

/**
 * Samples uniformly from the matrices with orthonormal rows or columns (Saxe et al., "Exact
 * solutions to the nonlinear dynamics of learning in deep linear neural networks", 2014), as {@code
 * torch.nn.init.orthogonal_} does.
 */
final class OrthogonalInitializer {
  private OrthogonalInitializer() {}

  /** Appends such a matrix, multiplied by {@code gain}, to {@code values} in row-major order. */
  static void appendMatrix(
      FloatBuffer values, int rowCount, int columnCount, double gain, RandomGenerator random) {
    double[][] basis =
        sampleBasis(Math.min(rowCount, columnCount), Math.max(rowCount, columnCount), random);
    for (int row = 0; row < rowCount; row++) {
      for (int column = 0; column < columnCount; column++) {
        values.put(
            (float) (gain * (rowCount <= columnCount ? basis[row][column] : basis[column][row])));
      }
    }
  }

  /** Applies the modified Gram-Schmidt process to Gaussian vectors. */
  private static double[][] sampleBasis(int vectorCount, int dimension, RandomGenerator random) {
    double[][] basis = new double[vectorCount][dimension];
    for (int index = 0; index < vectorCount; index++) {
      double[] vector = basis[index];
      for (int i = 0; i < dimension; i++) {
        vector[i] = random.nextGaussian();
      }
      for (int previous = 0; previous < index; previous++) {
        double[] unitVector = basis[previous];
        double projection = computeDotProduct(vector, unitVector);
        for (int i = 0; i < dimension; i++) {
          vector[i] -= projection * unitVector[i];
        }
      }
      double norm = Math.sqrt(computeDotProduct(vector, vector));
      for (int i = 0; i < dimension; i++) {
        vector[i] /= norm;
      }
    }
    return basis;
  }

  private static double computeDotProduct(double[] first, double[] second) {
    double sum = 0;
    for (int i = 0; i < first.length; i++) {
      sum += first[i] * second[i];
    }
    return sum;
  }
}
