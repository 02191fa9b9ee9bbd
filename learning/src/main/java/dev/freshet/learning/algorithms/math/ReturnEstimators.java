package dev.freshet.learning.algorithms.math;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.compute.RowOps;

/**
 * Return and advantage estimators over a batch of concatenated sequences, given a value for each
 * row. The last row of a sequence holds only the final observation, and its discount of 0 separates
 * the sequence from the next.
 */
public final class ReturnEstimators {
  private ReturnEstimators() {}

  /** The V-trace value targets, and the importance-weighted advantages for the policy gradient. */
  public record VTrace(NDArray values, NDArray advantages) {}

  /**
   * Schulman et al., "High-Dimensional Continuous Control Using Generalized Advantage Estimation",
   * 2016.
   */
  public static NDArray computeGae(Batch batch, NDArray values, NDArray lambda) {
    return solveLinearRecurrence(
        batch, computeTdErrors(batch, values, values), batch.discounts().mul(lambda));
  }

  /**
   * Espeholt et al., "IMPALA", 2018. {@code ratios} are the importance ratios, already truncated at
   * 1.
   */
  public static VTrace computeVTrace(Batch batch, NDArray values, NDArray ratios, NDArray lambda) {
    NDArray traceCoefficients = batch.discounts().mul(ratios).muli(lambda);
    NDArray targets =
        values.add(
            solveLinearRecurrence(
                batch, computeTdErrors(batch, values, values).muli(ratios), traceCoefficients));
    return new VTrace(targets, computeTdErrors(batch, values, targets).muli(ratios));
  }

  /**
   * Returns the discounted sum of up to {@code nSteps} rewards, plus the discounted bootstrap
   * value.
   */
  public static NDArray computeNStepReturns(Batch batch, NDArray values, int nSteps) {
    NDArray terms =
        batch.rewards().add(values).subi(values.mul(batch.getSequences().transitionMask()));
    NDArray returns = values;
    for (int step = 0; step < nSteps; step++) {
      returns = RowOps.rollRows(returns, 1).muli(batch.discounts()).addi(terms);
    }
    return returns;
  }

  private static NDArray computeTdErrors(Batch batch, NDArray values, NDArray bootstrapValues) {
    return RowOps.rollRows(bootstrapValues, 1)
        .muli(batch.discounts())
        .addi(batch.rewards())
        .subi(values)
        .muli(batch.getSequences().transitionMask());
  }

  /** Solves {@code x[t] = terms[t] + factors[t] x[t + 1]} with a parallel scan. */
  private static NDArray solveLinearRecurrence(Batch batch, NDArray terms, NDArray factors) {
    NDArray sums = terms;
    NDArray products = factors;
    for (long stride = 1; stride < batch.getSequences().maxLength() - 1; stride *= 2) {
      sums = RowOps.rollRows(sums, stride).muli(products).addi(sums);
      products = RowOps.rollRows(products, stride).muli(products);
    }
    return sums;
  }
}
