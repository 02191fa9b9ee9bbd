package dev.freshet.learning.algorithms.math;

import dev.freshet.learning.compute.backend.Matrix;
import java.util.List;
import java.util.Optional;

/**
 * A reparameterized sample of an action's box elements. Its categorical variables are marginalized
 * instead of sampled (Delalleau et al., "Discrete and Continuous Action Representation for
 * Practical RL in Video Games", 2019).
 *
 * <p>A critic has one output for each value of each variable, and its Q-value is the sum of the
 * selected outputs (Seyde et al., "Solving Continuous Control via Q-learning", 2023). The cost of
 * an expectation is therefore linear in the number of variables.
 *
 * @param normalized the normalized box elements, if there are any
 * @param probabilities the probability of each value of each variable, if there are any
 * @param logProbs a column with the log-density of the box elements, and one with the expected
 *     log-probability of the variables. Each is omitted if there are none.
 */
public record ActionSample(
    Optional<Matrix> normalized,
    Optional<Matrix> probabilities,
    Matrix logProbs,
    int variableCount) {
  /** Returns the expected Q-value of a critic's {@code outputs}. */
  public Matrix computeExpectation(Matrix outputs) {
    return probabilities.map(weights -> weights.mul(outputs).sumEachRow()).orElse(outputs);
  }

  /**
   * Returns the expected Q-value of the minimum over several critics. With several variables,
   * critics may divide one Q-value among them differently, so only their sums are comparable.
   */
  public Matrix computeMinimumValue(List<Matrix> criticOutputs) {
    return variableCount > 1
        ? criticOutputs.stream().map(this::computeExpectation).reduce(Matrix::minimum).orElseThrow()
        : computeExpectation(criticOutputs.stream().reduce(Matrix::minimum).orElseThrow());
  }

  public Matrix computeEntropyCost(Matrix temperatures) {
    return temperatures.mul(logProbs).sumEachRow();
  }
}
