package dev.freshet.recordings.dataset;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.wire.ElementType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One array of a dataset's observations, as stored. It may exceed {@link Space#MAX_WIDTH}, because
 * an image is resized before it becomes part of a space.
 *
 * @param key the name that {@code dataset.observations} selects, with {@code /} between the names
 *     of nested parts; {@link #UNNAMED} if the observation is this one array
 * @param type {@code UINT8} with two or more axes is an image, with pixels from 0 to 255
 * @param declaredSpace the space, or null if it follows from {@code shape} and {@code type}
 * @param isDefault whether the part is read when the config selects none
 */
public record ObservationPart(
    String key,
    List<Integer> shape,
    ElementType type,
    Space.@Nullable Simple declaredSpace,
    boolean isDefault) {
  public static final String UNNAMED = "";

  /** Holds an RGB image of 3840 by 2160 pixels. */
  private static final int MAX_ELEMENTS = 1 << 25;

  public ObservationPart {
    shape = List.copyOf(shape);
  }

  /** Creates a default part whose space follows from its shape and type. */
  public ObservationPart(String key, List<Integer> shape, ElementType type) {
    this(key, shape, type, null, true);
  }

  /** Creates a part that has the space {@code space}. */
  public static ObservationPart fromSpace(String key, Space.Simple space, boolean isDefault) {
    Column column = space.column(key);
    return new ObservationPart(key, column.shape(), column.type(), space, isDefault);
  }

  /** Returns whether the key {@code selected} names the part {@code key}, or a parent of it. */
  public static boolean isUnderKey(String key, String selected) {
    return (key + "/").startsWith(selected + "/");
  }

  /** Returns the element count; throws {@link InputException} if it is too large to read. */
  public int getElementCount() {
    double count = shape.stream().mapToDouble(n -> Math.max(n, 0)).reduce(1, (a, b) -> a * b);
    if (count < 1 || count > MAX_ELEMENTS) {
      throw new InputException(
          describe() + " has the shape " + shape + "; expected 1 to " + MAX_ELEMENTS + " elements");
    }
    return (int) count;
  }

  /** Returns the name of this part for an error message. */
  String describe() {
    return key.equals(UNNAMED) ? "the observation" : "observation " + InputException.quote(key);
  }
}
