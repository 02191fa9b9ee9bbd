package org.example;

import dev.freshet.environments.games.Game;
import dev.freshet.environments.games.GamePlugin;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.OptionalDouble;

/** Each player takes one, two or three stones from a heap, and whoever takes the last wins. */
public final class Nim implements GamePlugin {
  @Override
  public String name() {
    return "Nim";
  }

  @Override
  public Game start(Section arguments) {
    int stones = arguments.get("stones", Setting.integer(1, 100), 10);
    return new Heap(stones, stones, 0);
  }

  private record Heap(int maxStones, int stones, int player) implements Game {
    @Override
    public int moves() {
      return 3;
    }

    @Override
    public boolean legal(int move) {
      return move < stones;
    }

    @Override
    public Game play(int move) {
      return new Heap(maxStones, stones - move - 1, 1 - player);
    }

    @Override
    public OptionalDouble outcome() {
      return stones > 0 ? OptionalDouble.empty() : OptionalDouble.of(player == 1 ? 1 : -1);
    }

    @Override
    public float[] board() {
      float[] board = new float[maxStones + 1];
      board[stones] = 1;
      return board;
    }
  }
}
