package dev.freshet.learning.algorithms.qlearning;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.Trainer;

/**
 * The invertible value rescaling {@code sign(x) (sqrt(|x| + 1) - 1) + epsilon x} (Pohlen et al.,
 * "Observe and Look Further", 2018).
 */
public final class ValueRescaling {
  private static final float EPSILON = 1e-3f;

  private final NDArray one;
  private final NDArray epsilon;
  private final NDArray quarter;
  private final NDArray half;

  public ValueRescaling(Trainer trainer) {
    one = trainer.constant(1);
    epsilon = trainer.constant(EPSILON);
    quarter = trainer.constant(0.25f);
    half = trainer.constant(0.5f);
  }

  public NDArray rescaleValues(NDArray values) {
    return values.abs().addi(one).sqrt().subi(one).muli(values.sign()).addi(values.mul(epsilon));
  }

  /**
   * Rescales {@code values} with the tangent of the rescaling at the point whose rescaled value is
   * {@code rescaledOrigins}. The result is linear in {@code values}, so it preserves their mean.
   */
  NDArray rescaleAlongTangent(NDArray values, NDArray rescaledOrigins) {
    NDArray origins = invertRescaling(rescaledOrigins);
    NDArray derivatives = half.div(origins.abs().addi(one).sqrt()).addi(epsilon);
    return values.sub(origins).muli(derivatives).addi(rescaledOrigins);
  }

  /** Solves the quadratic in a form that avoids catastrophic cancellation. */
  public NDArray invertRescaling(NDArray rescaled) {
    NDArray sum = rescaled.abs().addi(one).addi(epsilon);
    return sum.div(sum.mul(epsilon).addi(quarter).sqrt().addi(half))
        .square()
        .subi(one)
        .muli(rescaled.sign());
  }
}
