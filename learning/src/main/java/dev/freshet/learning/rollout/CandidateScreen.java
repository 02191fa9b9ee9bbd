package dev.freshet.learning.rollout;

import dev.freshet.policy.LoggedDecision;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.estimation.SampleMoments;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;

/**
 * Estimates a candidate's gain over the stable version by inverse propensity scoring, on decisions
 * that arrive after it was frozen. It stops only a candidate that is clearly worse, or that would
 * change nothing.
 */
final class CandidateScreen {
  /** The estimate is checked once, so a fixed threshold is valid. */
  private static final double REJECTION_Z_SCORE = 2;

  private final SampleMoments rewards = new SampleMoments();
  private final SampleMoments gains = new SampleMoments();
  private boolean policiesDiffer;

  /** Adds a decision, and returns a conclusion once there are {@code sampleCount} of them. */
  Optional<Verdict> addDecision(
      LoggedDecision decision, Predictor stable, Predictor candidate, long sampleCount) {
    float[] ofStable = decision.computeProbabilities(stable, true);
    float[] ofCandidate = decision.computeProbabilities(candidate, true);
    policiesDiffer |= !Arrays.equals(ofStable, ofCandidate);
    double weight =
        (ofCandidate[decision.actionIndex()] - ofStable[decision.actionIndex()])
            / decision.loggingProbability();
    // Without this baseline, a candidate would be blamed for actions that the log rarely explores.
    gains.addSample(rewards.getCount() == 0 ? 0 : weight * (decision.reward() - rewards.getMean()));
    rewards.addSample(decision.reward());
    if (gains.getCount() < sampleCount) {
      return Optional.empty();
    }
    if (!policiesDiffer) {
      return Optional.of(
          new Verdict(Verdict.Type.INCONCLUSIVE, "it would have changed no screened decision"));
    }
    return Optional.of(
        new Verdict(
            gains.getMean() + REJECTION_Z_SCORE * gains.getStandardError() < 0
                ? Verdict.Type.REJECTED
                : Verdict.Type.PASSED,
            String.format(
                Locale.ROOT,
                "its estimated gain was %.4g over %,d logged decisions",
                gains.getMean(),
                gains.getCount())));
  }

  void writeTo(DataOutput out) throws IOException {
    rewards.writeTo(out);
    gains.writeTo(out);
    out.writeBoolean(policiesDiffer);
  }

  void readFrom(DataInput in) throws IOException {
    rewards.readFrom(in);
    gains.readFrom(in);
    policiesDiffer = in.readBoolean();
  }
}
