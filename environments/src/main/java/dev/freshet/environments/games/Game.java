package dev.freshet.environments.games;

import java.util.OptionalDouble;

/**
 * An immutable position in a deterministic two-player game with perfect information. Every game
 * must terminate.
 */
public interface Game {
  /**
   * Returns the size of the move space, including illegal moves. It must be the same in every
   * position.
   */
  int moves();

  /** Returns whether {@code move} is legal. A non-terminal position must have a legal move. */
  boolean legal(int move);

  /** Returns the position after the legal {@code move}. */
  Game play(int move);

  /** Returns the player to move, 0 or 1. A player may move several times in a row. */
  int player();

  /**
   * Returns player 0's payoff from -1 to 1, or empty if the game is not over. The game is zero-sum.
   */
  OptionalDouble outcome();

  /** Returns the network input: the complete position, from the current player's perspective. */
  float[] board();
}
