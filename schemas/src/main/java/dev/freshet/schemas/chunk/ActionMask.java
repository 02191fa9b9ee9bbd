package dev.freshet.schemas.chunk;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.wire.ElementType;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/**
 * Converts between lists of allowed discrete actions and a chunk's mask columns, which hold one
 * byte per action.
 */
public final class ActionMask {
  private static final String COLUMN_NAME = "allowed";
  private static final String NEXT_COLUMN_NAME = "next_allowed";

  private ActionMask() {}

  /** Returns the column with one row per step: the mask of the step's observation. */
  public static Column getColumn(Space actionSpace) {
    return new Column(COLUMN_NAME, ElementType.UINT8, List.of(actionSpace.outputs()));
  }

  /** Returns the column whose single row is the mask of a chunk's last next observation. */
  public static Column getNextColumn(Space actionSpace) {
    return new Column(NEXT_COLUMN_NAME, ElementType.UINT8, List.of(actionSpace.outputs()));
  }

  /** Returns the {@link #getNextColumn} that belongs to the {@link #getColumn} {@code column}. */
  static Column getNextColumn(Column column) {
    return new Column(NEXT_COLUMN_NAME, column.type(), column.shape());
  }

  static boolean isMaskColumn(Column column) {
    return column.name().equals(COLUMN_NAME);
  }

  static boolean isNextMaskColumn(Column column) {
    return column.name().equals(NEXT_COLUMN_NAME);
  }

  /**
   * Returns the mask for {@code allowed}; throws {@link InputException} for an action outside
   * {@code actionSpace}.
   */
  public static byte[] encodeMask(Space actionSpace, int[] allowed) {
    if (!(actionSpace instanceof Space.Discrete) || allowed.length == 0) {
      throw new InputException(
          "cannot mask "
              + actionSpace
              + " with "
              + allowed.length
              + " allowed actions; expected a discrete space and at least one action");
    }
    byte[] mask = new byte[actionSpace.outputs()];
    for (int allowedAction : allowed) {
      if (allowedAction < 0 || allowedAction >= mask.length) {
        throw new InputException(
            "the allowed action " + allowedAction + " is outside " + actionSpace);
      }
      mask[allowedAction] = 1;
    }
    return mask;
  }

  /**
   * Returns the allowed actions in ascending order, from the mask that starts at {@code offset}.
   */
  public static int[] decodeMask(byte[] mask, int offset, int actionCount) {
    int[] actions = new int[actionCount];
    int allowedCount = 0;
    for (int action = 0; action < actionCount; action++) {
      if (mask[offset + action] != 0) {
        actions[allowedCount++] = action;
      }
    }
    return Arrays.copyOf(actions, allowedCount);
  }

  /** Returns the actions allowed at index {@code step}, or empty if the chunk has no valid mask. */
  public static Optional<int[]> findAllowedActions(Chunk chunk, int step, Space actionSpace) {
    return Optional.ofNullable(chunk.columns().get(getColumn(actionSpace)))
        .filter(mask -> mask.length == chunk.steps() * actionSpace.outputs())
        .map(mask -> decodeMask(mask, step * actionSpace.outputs(), actionSpace.outputs()));
  }

  /**
   * Returns the actions allowed at the next observation of index {@code step}, or empty if the
   * chunk has no valid mask for it.
   */
  public static Optional<int[]> findNextAllowedActions(Chunk chunk, int step, Space actionSpace) {
    if (step + 1 < chunk.steps()) {
      return findAllowedActions(chunk, step + 1, actionSpace);
    }
    return Optional.ofNullable(chunk.columns().get(getNextColumn(actionSpace)))
        .filter(mask -> mask.length == actionSpace.outputs())
        .map(mask -> decodeMask(mask, 0, mask.length));
  }
}
