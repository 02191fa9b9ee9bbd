package dev.freshet.environments.games;

import java.util.OptionalDouble;

/**
 * A game in which players alternately place stones until one has k in a row. Each player's stones
 * are a bitboard in column-major order from the bottom, with a padding bit above each column so
 * that lines cannot wrap.
 */
record KInARowGame(KInARowGame.Rules rules, long currentStones, long opponentStones)
    implements Game {
  /** With {@code gravity}, a move is a column, and otherwise a cell. */
  record Rules(int width, int height, int lineLength, boolean gravity) {
    int getCellCount() {
      return width * height;
    }

    long getCellMask(int cell) {
      return 1L << (cell + cell / height);
    }
  }

  static KInARowGame createInitialPosition(Rules rules) {
    return new KInARowGame(rules, 0, 0);
  }

  @Override
  public int moves() {
    return rules.gravity() ? rules.width() : rules.getCellCount();
  }

  @Override
  public boolean legal(int move) {
    return ((currentStones | opponentStones)
            & rules.getCellMask(rules.gravity() ? (move + 1) * rules.height() - 1 : move))
        == 0;
  }

  @Override
  public Game play(int move) {
    long occupied = currentStones | opponentStones;
    // Adding a column's lowest bit carries into its lowest empty cell.
    long stone =
        rules.gravity()
            ? (occupied + rules.getCellMask(move * rules.height())) & ~occupied
            : rules.getCellMask(move);
    return new KInARowGame(rules, opponentStones, currentStones | stone);
  }

  @Override
  public int player() {
    return Long.bitCount(currentStones | opponentStones) % 2;
  }

  @Override
  public OptionalDouble outcome() {
    int columnStride = rules.height() + 1;
    if (hasLine(1)
        || hasLine(columnStride - 1)
        || hasLine(columnStride)
        || hasLine(columnStride + 1)) {
      return OptionalDouble.of(Games.toCurrentPlayerValue(this, -1));
    }
    return Long.bitCount(currentStones | opponentStones) == rules.getCellCount()
        ? OptionalDouble.of(0)
        : OptionalDouble.empty();
  }

  /** Returns whether the previous player has a line whose cells are {@code stride} bits apart. */
  private boolean hasLine(int stride) {
    long ends = opponentStones;
    for (int i = 1; i < rules.lineLength(); i++) {
      ends &= opponentStones >>> (i * stride);
    }
    return ends != 0;
  }

  /** Returns the current player's cells, followed by the opponent's. */
  @Override
  public float[] board() {
    float[] board = new float[2 * rules.getCellCount()];
    for (int cell = 0; cell < rules.getCellCount(); cell++) {
      board[cell] = (currentStones & rules.getCellMask(cell)) == 0 ? 0 : 1;
      board[rules.getCellCount() + cell] = (opponentStones & rules.getCellMask(cell)) == 0 ? 0 : 1;
    }
    return board;
  }
}
