package dev.freshet.runtime.evaluation;

import dev.freshet.environments.PolicyEvaluator;
import dev.freshet.environments.games.GameMatch;
import dev.freshet.environments.games.GamePlayer;
import dev.freshet.environments.games.Games;
import dev.freshet.policy.Policy;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.util.RandomStreams;
import java.util.Arrays;
import java.util.Optional;

/**
 * Plays a policy against an opponent in a two-player game.
 *
 * @param policy the policy to evaluate
 * @param game the game's ID and arguments
 * @param gameCount the number of games
 * @param seed determines the openings and random moves
 * @param simulations the MCTS simulations per move of each policy; if empty, the setting of {@code
 *     policy}
 */
public record MatchEvaluation(
    Policy policy, Config.Env game, int gameCount, long seed, Optional<Integer> simulations) {

  /**
   * The outcomes, from the side of the evaluated policy. A win has a positive return, and a loss a
   * negative one.
   */
  public record Result(long wins, long draws, long losses, double meanReturn) {}

  /**
   * Returns a player that searches with the same settings as the evaluated policy.
   *
   * @param network a policy for the same game
   */
  public GamePlayer createMctsPlayer(Policy network) {
    return PolicyEvaluator.createMctsPlayerFactory(policy, game, simulations).apply(network);
  }

  /**
   * Plays the games.
   *
   * @param opponent such as {@link GamePlayer#RANDOM}, or a result of {@link #createMctsPlayer}
   */
  public Result playAgainst(GamePlayer opponent) {
    double[] outcomes =
        GameMatch.playGames(
            Games.findGame(game).orElseThrow(),
            createMctsPlayer(policy),
            opponent,
            gameCount,
            RandomStreams.createGenerator(seed, PolicyEvaluator.RANDOM_STREAM, 0));
    long wins = Arrays.stream(outcomes).filter(outcome -> outcome > 0).count();
    long losses = Arrays.stream(outcomes).filter(outcome -> outcome < 0).count();
    return new Result(
        wins, gameCount - wins - losses, losses, Arrays.stream(outcomes).average().orElseThrow());
  }
}
