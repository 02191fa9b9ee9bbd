package dev.freshet.policy.action;

import dev.freshet.policy.PolicyMetadata;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.ActionMask;

/** A policy's action distribution, restricted to a subset of its discrete actions. */
public final class MaskedCategorical {
  private MaskedCategorical() {}

  /**
   * Returns the probability of each action in {@code allowed}, as if the policy had no other
   * actions.
   */
  public static float[] computeProbabilities(
      PolicyMetadata policy, float[] outputs, int[] allowed, boolean explore) {
    if (!(policy.spaces().action() instanceof Space.Discrete) || policy.stateWidth() > 0) {
      throw new InputException(
          "a decision needs a policy with discrete actions and no recurrent state");
    }
    ActionSelector selector = policy.rule().withExplorationRank(0.5);
    float[] allowedOutputs = selector.restrictOutputs(outputs, allowed);
    if (explore) {
      return selector.computeProbabilities(allowedOutputs);
    }
    float[] probabilities = new float[allowed.length];
    probabilities[ActionSelector.selectArgmax(allowedOutputs).index()] = 1;
    return probabilities;
  }

  /**
   * Returns {@code allowed} sorted and without duplicates; throws {@link InputException} if it is
   * not a valid mask of {@code actionSpace}.
   */
  public static int[] normalizeMask(Space actionSpace, int[] allowed) {
    return ActionMask.decodeMask(
        ActionMask.encodeMask(actionSpace, allowed), 0, actionSpace.outputs());
  }
}
