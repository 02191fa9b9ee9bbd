package dev.freshet.environments.games;

import dev.freshet.schemas.InputException;
import java.nio.FloatBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;

/** An optimal player that solves every reachable position by memoized minimax. */
final class Minimax implements GamePlayer {
  private static final int MAX_CACHED_ELEMENTS = 1 << 24;
  private static final int MAX_DEPTH = 200;

  private final Map<Position, Double> valueCache = new HashMap<>();
  private long cachedElementCount;

  /** A cache key. {@link FloatBuffer}, unlike an array, has value equality. */
  @SuppressWarnings("UnusedVariable")
  private record Position(FloatBuffer board, int player) {}

  @Override
  public List<Integer> chooseMoves(List<Game> positions, RandomGenerator random) {
    return positions.stream()
        .map(game -> {
          double best = computeValue(game, 0);
          int[] moves =
              IntStream.of(Games.getLegalMoves(game))
                  .filter(move -> computeValue(game.play(move), 0) == best)
                  .toArray();
          return moves[random.nextInt(moves.length)];
        })
        .toList();
  }

  /** Returns the minimax value of {@code game} for player 0. */
  double computeValue(Game game, int depth) {
    if (game.outcome().isPresent()) {
      return game.outcome().getAsDouble();
    }
    Position position = new Position(FloatBuffer.wrap(game.board()), game.player());
    Double cached = valueCache.get(position);
    if (cached != null) {
      return cached;
    }
    cachedElementCount += Math.max(32, position.board().capacity());
    if (cachedElementCount > MAX_CACHED_ELEMENTS || depth > MAX_DEPTH) {
      throw new InputException("the game is too large for a perfect player to solve");
    }
    double best = -1;
    for (int move : Games.getLegalMoves(game)) {
      best =
          Math.max(
              best, Games.toCurrentPlayerValue(game, computeValue(game.play(move), depth + 1)));
    }
    valueCache.put(position, Games.toCurrentPlayerValue(game, best));
    return Games.toCurrentPlayerValue(game, best);
  }
}
