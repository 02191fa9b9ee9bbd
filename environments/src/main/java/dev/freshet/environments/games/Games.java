package dev.freshet.environments.games;

import static java.util.Objects.requireNonNull;

import dev.freshet.policy.action.MctsActionSelector;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.util.PluginLoader;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;

/** Resolves game names, and encodes positions as observations. */
public final class Games {
  private static final Map<String, Game> BUILT_IN = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

  static {
    BUILT_IN.put(
        "TicTacToe-v0", KInARowGame.createInitialPosition(new KInARowGame.Rules(3, 3, 3, false)));
    BUILT_IN.put(
        "ConnectFour-v0", KInARowGame.createInitialPosition(new KInARowGame.Rules(7, 6, 4, true)));
  }

  private Games() {}

  public static Set<String> getBuiltInNames() {
    return BUILT_IN.keySet();
  }

  /** Returns the initial position of {@code env}, or empty if it is not a game. */
  public static Optional<Game> findGame(Config.Env env) {
    GamePlugin plugin =
        PluginLoader.loadPlugins(GamePlugin.class, GamePlugin::name, getBuiltInNames())
            .get(env.name());
    if (plugin == null && !BUILT_IN.containsKey(env.name())) {
      return Optional.empty();
    }
    if (env.hasWrappers() || env.timeLimit().isPresent() || env.frameStack().isPresent()) {
      throw new InputException(
          "env_wrappers, time_limit and frame_stack do not apply to the game " + env.name());
    }
    Section root = env.toSection();
    Section arguments = root.section("env_args");
    Game initialPosition =
        plugin == null ? requireNonNull(BUILT_IN.get(env.name())) : plugin.start(arguments);
    root.rejectUnknownKeys();
    if (initialPosition.outcome().isPresent()) {
      throw new InputException("the game " + env.name() + " is over before its first move");
    }
    return Optional.of(initialPosition);
  }

  public static Spaces getSpaces(Game game) {
    return MctsActionSelector.createGameSpaces(
        new Space.Array(List.of(game.board().length)), game.moves());
  }

  /** Returns the board followed by the legal-move mask. */
  public static float[] encodeObservation(Game game) {
    float[] board = game.board();
    float[] observation = Arrays.copyOf(board, board.length + game.moves());
    boolean isTerminal = game.outcome().isPresent();
    for (int move = 0; move < game.moves(); move++) {
      observation[board.length + move] = !isTerminal && game.legal(move) ? 1 : 0;
    }
    return observation;
  }

  /** Returns the legal moves of a non-terminal position. */
  static int[] getLegalMoves(Game game) {
    int[] legal = new int[game.moves()];
    int count = 0;
    for (int move = 0; move < legal.length; move++) {
      if (game.legal(move)) {
        legal[count++] = move;
      }
    }
    if (count == 0) {
      throw new InputException(
          game.getClass().getName() + " has a position with neither an outcome nor a legal move");
    }
    return Arrays.copyOf(legal, count);
  }

  /**
   * Converts a value from player 0's perspective to the current player's. It is its own inverse.
   */
  static double toCurrentPlayerValue(Game game, double outcome) {
    return game.player() == 0 ? outcome : 0 - outcome;
  }
}
