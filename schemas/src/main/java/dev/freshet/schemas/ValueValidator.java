package dev.freshet.schemas;

import dev.freshet.schemas.chunk.Column;
import java.util.List;

/**
 * Validates flat observations or actions against a space. Every entry point uses the rules of
 * {@link Space.Simple#allows} and the messages of this class. Immutable and thread-safe.
 */
public final class ValueValidator {
  private final String name;
  private final List<Space.Leaf> leaves;
  private final int elementCount;

  /** Creates a validator whose messages call a value {@code name}, such as {@code obs}. */
  public ValueValidator(String name, Space space) {
    this.name = name;
    leaves = space.leaves(name);
    elementCount = space.width();
  }

  public static ValueValidator forObservations(Spaces spaces) {
    return new ValueValidator(Column.OBSERVATION, spaces.observation());
  }

  public static ValueValidator forActions(Spaces spaces) {
    return new ValueValidator(Column.ACTION, spaces.action());
  }

  public int getElementCount() {
    return elementCount;
  }

  /** Throws an {@link InputException} that describes the first invalid element of {@code value}. */
  public void validateValue(float[] value) {
    validateLength(name, value, elementCount);
    for (Space.Leaf leaf : leaves) {
      int index = findInvalidElement(leaf, value);
      if (index >= 0) {
        throw new InputException(
            describeInvalidElement(
                leaf.column(), leaf.space(), index, value[leaf.offset() + index]));
      }
    }
  }

  /** Returns whether {@link #validateValue} accepts {@code value}. */
  public boolean isValid(float[] value) {
    boolean valid = value.length == elementCount;
    for (int i = 0; valid && i < leaves.size(); i++) {
      valid = findInvalidElement(leaves.get(i), value) < 0;
    }
    return valid;
  }

  /** Returns the index within {@code leaf} of its first invalid element, or -1. */
  private static int findInvalidElement(Space.Leaf leaf, float[] value) {
    Space.Simple space = leaf.space();
    int offset = leaf.offset();
    for (int i = 0, count = leaf.column().getElementCount(); i < count; i++) {
      if (!space.allows(i, value[offset + i])) {
        return i;
      }
    }
    return -1;
  }

  /** Throws {@link InputException} unless {@code value} has {@code expectedLength} elements. */
  public static void validateLength(String name, float[] value, int expectedLength) {
    if (value.length != expectedLength) {
      throw new InputException(
          name + " has " + value.length + " elements; expected " + expectedLength);
    }
  }

  /** Returns the message for a {@code value} that {@code space} does not allow at {@code index}. */
  public static String describeInvalidElement(
      Column column, Space.Simple space, int index, float value) {
    return InputException.stripControlCharacters(column.name())
        + (column.shape().isEmpty() ? "" : "[" + index + "]")
        + " is "
        + formatNumber(value)
        + "; expected "
        + describeExpected(space, index);
  }

  /** Describes the values that {@code space} allows at {@code index}, such as "a finite number". */
  public static String describeExpected(Space.Simple space, int index) {
    return switch (space) {
      case Space.Array array -> "a finite number";
      case Space.Box box ->
          (Float.isFinite(box.halfRange(index))
                  ? "a number from %s to %s"
                  : "a finite number from %s to %s")
              .formatted(formatNumber(box.low().get(index)), formatNumber(box.high().get(index)));
      case Space.Discrete discrete -> "an integer from 0 to " + (discrete.count() - 1);
      case Space.MultiDiscrete multiDiscrete ->
          "an integer from 0 to " + (multiDiscrete.counts().get(index) - 1);
      case Space.Integers integers ->
          switch (integers.dtype()) {
            case UINT8 -> "an integer from 0 to 255";
            default -> "an integer from -16777215 to 16777215";
          };
    };
  }

  /** Formats an integral {@code value} without a decimal point. */
  public static String formatNumber(float value) {
    return Math.abs(value) < 1e15f && value == Math.rint(value)
        ? Long.toString((long) value)
        : Float.toString(value);
  }
}
