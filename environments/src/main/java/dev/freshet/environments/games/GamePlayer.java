package dev.freshet.environments.games;

import dev.freshet.policy.Predictor;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.action.MctsActionSelector;
import java.util.List;
import java.util.Optional;
import java.util.random.RandomGenerator;

/** Selects one move for each position of a batch. */
public interface GamePlayer {
  GamePlayer RANDOM =
      (positions, random) ->
          positions.stream()
              .map(Games::getLegalMoves)
              .map(legal -> legal[random.nextInt(legal.length)])
              .toList();

  List<Integer> chooseMoves(List<Game> positions, RandomGenerator random);

  /** Returns whether a given position always yields the same move. */
  default boolean isDeterministic() {
    return false;
  }

  /**
   * Creates a player that selects uniformly among the optimal moves. It throws {@link
   * InputException} for a game that is too large to solve.
   */
  static GamePlayer createMinimaxPlayer() {
    return new Minimax();
  }

  /** Creates a player that selects the most visited move, without root noise. */
  static GamePlayer createMctsPlayer(Predictor policy, MctsActionSelector settings) {
    return new GamePlayer() {
      @Override
      public List<Integer> chooseMoves(List<Game> positions, RandomGenerator random) {
        return BatchedMcts.searchPositions(policy, settings, positions, Optional.empty())
            .probabilities()
            .stream()
            .map(probabilities -> ActionSelector.selectArgmax(probabilities).index())
            .toList();
      }

      @Override
      public boolean isDeterministic() {
        return true;
      }
    };
  }
}
