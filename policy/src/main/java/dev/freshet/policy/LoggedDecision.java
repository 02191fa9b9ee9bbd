package dev.freshet.policy;

import dev.freshet.policy.action.MaskedCategorical;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.chunk.ColumnPacker;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * A one-step decision from a log, as off-policy estimators need it.
 *
 * @param actionIndex the index in {@code allowedActions} of the action that was taken
 * @param loggingProbability that action's probability under the policy that took it
 */
public record LoggedDecision(
    float[] observation,
    int[] allowedActions,
    int actionIndex,
    double loggingProbability,
    double reward) {
  private static final double MIN_PROBABILITY = 1e-30;

  /** Allows for the rounding of a log-probability that is stored as a float. */
  private static final double MAX_PROBABILITY = 1 + 1e-5;

  /**
   * Reads a valid chunk with a discrete action.
   *
   * @throws InputException if it cannot be used, with a message whose subject is the decision
   */
  public static LoggedDecision fromChunk(Chunk chunk, Spaces spaces) {
    if (chunk.steps() > 1 || !chunk.ending().terminated()) {
      throw new InputException(
          "is part of a longer episode; an estimate needs episodes of one terminal step");
    }
    if (!chunk.columns().containsKey(Column.LOG_PROB)) {
      throw new InputException(
          "has no action probability; give log_prob or, for a custom CSV, columns.probability");
    }
    Space actionSpace = spaces.action();
    int action = chunk.getColumnBuffer(spaces.actionColumns().getFirst()).getInt();
    int[] allowedActions =
        ActionMask.findAllowedActions(chunk, 0, actionSpace)
            .orElseGet(() -> IntStream.range(0, actionSpace.outputs()).toArray());
    int actionIndex = Arrays.binarySearch(allowedActions, action);
    if (actionIndex < 0) {
      throw new InputException("took action " + action + ", which was not allowed");
    }
    double probability = StrictMath.exp(chunk.getColumnBuffer(Column.LOG_PROB).getFloat());
    if (!(probability > MIN_PROBABILITY && probability < MAX_PROBABILITY)) {
      throw new InputException(
          "has the probability "
              + probability
              + "; expected more than "
              + MIN_PROBABILITY
              + " and at most 1");
    }
    return new LoggedDecision(
        ColumnPacker.unpackRow(spaces.observationColumns(), chunk::getColumnBuffer),
        allowedActions,
        actionIndex,
        probability,
        chunk.getColumnBuffer(Column.REWARD).getFloat());
  }

  /** Returns the probability of each of {@link #allowedActions} under {@code policy}. */
  public float[] computeProbabilities(Predictor policy, boolean explore) {
    return MaskedCategorical.computeProbabilities(
        policy.metadata(),
        policy.predict(new float[][] {observation}).outputs()[0],
        allowedActions,
        explore);
  }
}
