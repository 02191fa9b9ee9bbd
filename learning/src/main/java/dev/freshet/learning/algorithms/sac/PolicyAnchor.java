package dev.freshet.learning.algorithms.sac;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.algorithms.ParameterNames;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import java.util.Arrays;

/**
 * Keeps a fine-tuned actor near a slowly moving average of itself (Li et al., "PROTO: Iterative
 * Policy Regularized Offline-to-Online Reinforcement Learning", 2023). Without it, the actor moves
 * to actions that the critics overrate because the data lacks them.
 */
final class PolicyAnchor {
  private final Network actor;
  private final Network average;
  private final Matrix weights;
  private final NDArray tau;

  /** Starts the average at the current weights of {@code actor}. */
  PolicyAnchor(SacSettings settings, Network actor, Trainer trainer) {
    this.actor = actor;
    average = trainer.copy(ParameterNames.ACTOR + ParameterNames.TARGET_SUFFIX, actor);
    float[] outputWeights = new float[settings.policyNetwork().outputs()];
    Arrays.fill(outputWeights, (float) settings.fineTuning().anchorWeight());
    // The log standard deviations stay free, or the temperature would rise until it overcame the
    // penalty.
    Arrays.fill(outputWeights, settings.getElementCount(), 2 * settings.getElementCount(), 0);
    weights = trainer.createConstantRow(outputWeights);
    tau = trainer.constant((float) settings.fineTuning().anchorTau());
  }

  /** Returns the penalty on the actor's {@code outputs}, which scales with its {@code values}. */
  Matrix computePenalty(Matrix features, Matrix outputs, Matrix values) {
    Matrix distance = outputs.sub(average.infer(features)).square().mul(weights).mean();
    return distance.mul(values.stopGradient().abs().mean());
  }

  void updateAverage() {
    average.parameters().polyakUpdate(actor.parameters(), tau);
  }
}
