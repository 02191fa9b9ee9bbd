package dev.freshet.policy.action;

import dev.freshet.policy.Action;
import dev.freshet.policy.PolicyMetadata;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.wire.ElementType;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.random.RandomGenerator;

/**
 * The selector and MCTS settings of a game-playing network, whose outputs are one logit per move
 * followed by the value before tanh. Without a search, it selects from the logits of the legal
 * moves.
 *
 * @param simulations the number of MCTS simulations per move
 * @param exploration the PUCT constant, which weights the priors against the backed-up values
 * @param noiseAlpha the concentration of the Dirichlet noise that self-play adds at the root
 * @param noiseShare the weight of that noise in the root priors
 * @param opening the number of initial moves that self-play samples by visit count; later moves are
 *     the most visited
 */
public record MctsActionSelector(
    int simulations, double exploration, double noiseAlpha, double noiseShare, int opening)
    implements ActionSelector {
  public static final int MAX_SIMULATIONS = 100_000;
  private static final String BOARD = "board";

  public MctsActionSelector {
    if (simulations < 1 || simulations > MAX_SIMULATIONS) {
      throw new InputException(
          "a search must have from 1 to " + MAX_SIMULATIONS + " simulations, not " + simulations);
    }
  }

  /**
   * Returns a game's spaces. An observation is {@code board} followed by the legal-move mask; an
   * action is a move followed by the search's visit distribution.
   */
  public static Spaces createGameSpaces(Space board, int moveCount) {
    return new Spaces(
        new Space.Parts(
            Map.of(
                BOARD, board, "legal", new Space.Integers(List.of(moveCount), ElementType.UINT8))),
        new Space.Parts(
            Map.of(
                "move",
                new Space.Discrete(moveCount),
                "probabilities",
                new Space.Box(
                    Collections.nCopies(moveCount, 0f), Collections.nCopies(moveCount, 1f)))));
  }

  /** Returns whether {@code spaces} has the structure of {@link #createGameSpaces}. */
  public static boolean isGameSpaces(Spaces spaces) {
    Space board =
        spaces.observation() instanceof Space.Parts composite ? composite.parts().get(BOARD) : null;
    return board != null
        && getMoveCount(spaces.action()) > 0
        && spaces.equals(createGameSpaces(board, getMoveCount(spaces.action())));
  }

  public static MctsActionSelector fromMetadata(PolicyMetadata metadata) {
    if (!(metadata.rule() instanceof MctsActionSelector search)) {
      throw new InputException("a game needs a policy of algorithm alphazero");
    }
    return search;
  }

  public static int getMoveCount(Space action) {
    return action.width() - 1;
  }

  public static float[] buildAction(int move, float[] probabilities) {
    return FloatBuffer.allocate(1 + probabilities.length)
        .put((float) move)
        .put(probabilities)
        .array();
  }

  public MctsActionSelector withSimulations(int count) {
    return new MctsActionSelector(count, exploration, noiseAlpha, noiseShare, opening);
  }

  @Override
  public List<Head> getOutputHeads(Space space) {
    return List.of(new Head("logits", getMoveCount(space)), new Head("value", 1));
  }

  @Override
  public float[] maskOutputs(float[] outputs, float[] observation) {
    float[] maskedOutputs = outputs.clone();
    int moveCount = outputs.length - 1;
    for (int move = 0; move < moveCount; move++) {
      maskedOutputs[move] =
          observation[observation.length - moveCount + move] > 0
              ? maskedOutputs[move]
              : -Float.MAX_VALUE;
    }
    return maskedOutputs;
  }

  @Override
  public float[] computeProbabilities(float[] outputs) {
    return new Layer.Softmax(outputs.length - 1).apply(Arrays.copyOf(outputs, outputs.length - 1));
  }

  /** Returns the value for the current player. */
  @Override
  public OptionalDouble estimateValue(float[] outputs) {
    return OptionalDouble.of(Math.tanh(outputs[outputs.length - 1]));
  }

  @Override
  public Action selectGreedyAction(float[] outputs, Space space) {
    float[] probabilities = computeProbabilities(outputs);
    return new Action(
        buildAction(ActionSelector.selectArgmax(probabilities).index(), probabilities), 0);
  }

  @Override
  public Action sampleAction(float[] outputs, Space space, RandomGenerator random) {
    float[] probabilities = computeProbabilities(outputs);
    Action move = ActionSelector.sampleCategorical(probabilities, random);
    return new Action(buildAction(move.index(), probabilities), move.logProb());
  }
}
