package dev.freshet.environments.games;

import java.util.Iterator;
import java.util.List;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;

/** Plays games between two players, alternating the first move. */
public final class GameMatch {
  private static final int MAX_CONCURRENT_GAMES = 64;
  private static final int RANDOM_OPENING_MOVES = 2;

  private GameMatch() {}

  /**
   * Returns each game's outcome for {@code player}. If both players are deterministic, each pair of
   * games starts from its own random two-move opening.
   */
  public static double[] playGames(
      Game initialPosition,
      GamePlayer player,
      GamePlayer opponent,
      int gameCount,
      RandomGenerator random) {
    double[] outcomes = new double[gameCount];
    for (int firstGame = 0; firstGame < gameCount; firstGame += MAX_CONCURRENT_GAMES) {
      Game[] positions = new Game[Math.min(MAX_CONCURRENT_GAMES, gameCount - firstGame)];
      for (int i = 0; i < positions.length; i++) {
        positions[i] =
            i % 2 == 1
                ? positions[i - 1]
                : player.isDeterministic() && opponent.isDeterministic()
                    ? playRandomOpening(initialPosition, random)
                    : initialPosition;
      }
      for (int moves = 0;
          playPendingMoves(player, positions, 0, random)
                  + playPendingMoves(opponent, positions, 1, random)
              > 0;
          moves++) {
        SelfPlay.checkGameLength(initialPosition, moves);
      }
      for (int i = 0; i < positions.length; i++) {
        double outcome = positions[i].outcome().orElseThrow();
        outcomes[firstGame + i] = i % 2 == 0 ? outcome : 0 - outcome;
      }
    }
    return outcomes;
  }

  private static Game playRandomOpening(Game initialPosition, RandomGenerator random) {
    Game game = initialPosition;
    for (int moveCount = 0;
        moveCount < RANDOM_OPENING_MOVES && game.outcome().isEmpty();
        moveCount++) {
      game = game.play(GamePlayer.RANDOM.chooseMoves(List.of(game), random).get(0));
    }
    return game;
  }

  /**
   * Makes one move in each game where {@code player} is to move, and returns the number of such
   * games. {@code side} is the player's index in the first game.
   */
  private static int playPendingMoves(
      GamePlayer player, Game[] positions, int side, RandomGenerator random) {
    int[] pendingGames =
        IntStream.range(0, positions.length)
            .filter(
                i -> positions[i].outcome().isEmpty() && positions[i].player() == (i + side) % 2)
            .toArray();
    if (pendingGames.length > 0) {
      Iterator<Integer> moves =
          player
              .chooseMoves(IntStream.of(pendingGames).mapToObj(i -> positions[i]).toList(), random)
              .iterator();
      IntStream.of(pendingGames).forEach(i -> positions[i] = positions[i].play(moves.next()));
    }
    return pendingGames.length;
  }
}
