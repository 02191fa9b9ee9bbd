package dev.freshet.learning.rollout;

import dev.freshet.policy.estimation.SampleMoments;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;

/** The outcomes of the stable version and the candidate, and the difference of their means. */
final class ArmComparison {
  /** The mixture's prior sample size. The boundary is tightest at about ten times this. */
  private static final double PRIOR_SAMPLES = 20;

  final SampleMoments stable = new SampleMoments();
  final SampleMoments candidate = new SampleMoments();

  void addOutcome(boolean isCandidate, double outcome) {
    (isCandidate ? candidate : stable).addSample(outcome);
  }

  /** Returns the sample size of the smaller arm. */
  long getMinCount() {
    return Math.min(stable.getCount(), candidate.getCount());
  }

  /** Returns the candidate's mean minus the stable version's. */
  double getDifference() {
    return candidate.getMean() - stable.getMean();
  }

  /** Returns the size of the single sample whose mean is as precise as the difference. */
  private double getEffectiveCount() {
    return 1 / (1.0 / (double) stable.getCount() + 1.0 / (double) candidate.getCount());
  }

  /**
   * Returns the larger of the pooled and the unpooled standard error. The unpooled one is too small
   * while the candidate has not yet had a rare reward, and the pooled one is too small when the
   * candidate's outcomes vary more. Each arm must have an outcome.
   */
  double getStandardError() {
    double pooledVariance =
        (stable.getSumOfSquares()
                + candidate.getSumOfSquares()
                + getEffectiveCount() * getDifference() * getDifference())
            / (double) (stable.getCount() + candidate.getCount() - 1);
    double unpooled =
        getMinCount() < 2
            ? 0
            : StrictMath.hypot(stable.getStandardError(), candidate.getStandardError());
    return Math.max(unpooled, Math.sqrt(pooledVariance / getEffectiveCount()));
  }

  /**
   * Returns the half-width of a confidence sequence for the difference: Robbins's normal mixture
   * boundary, with an estimated variance. Asymptotically, the true difference is outside it at any
   * time at all with a probability of at most {@code significance}, so it may be checked after
   * every outcome.
   */
  double getConfidenceRadius(double significance) {
    double ratio = getEffectiveCount() / PRIOR_SAMPLES;
    return getStandardError()
        * Math.sqrt((1 + 1 / ratio) * StrictMath.log((1 + ratio) / (significance * significance)));
  }

  void writeTo(DataOutput out) throws IOException {
    stable.writeTo(out);
    candidate.writeTo(out);
  }

  void readFrom(DataInput in) throws IOException {
    stable.readFrom(in);
    candidate.readFrom(in);
  }
}
