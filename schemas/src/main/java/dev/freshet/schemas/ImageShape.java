package dev.freshet.schemas;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * The image layout of an array: {@code planes} stacked frames or color planes of {@code height} by
 * {@code width} pixels, with {@code depth} elements per pixel. Component names are persisted in
 * policy files.
 */
public record ImageShape(int planes, int height, int width, int depth) {
  private static final int MIN_FLOAT_SIDE = 16;
  private static final int MIN_FLOAT_MATRIX_SIDE = 64;

  /**
   * Infers the layout of a float {@code space}. Returns empty for other spaces, and for an array so
   * small that it is more likely a table of features, such as a stack of state vectors.
   */
  public static Optional<ImageShape> fromFloatSpace(Space space) {
    if (!(space instanceof Space.Array array)) {
      return Optional.empty();
    }
    int minSide = array.shape().size() == 2 ? MIN_FLOAT_MATRIX_SIDE : MIN_FLOAT_SIDE;
    return fromArrayShape(array.shape()).filter(image -> image.minSideLength() >= minSide);
  }

  /**
   * Infers the layout from an array shape. Of the last three axes, the shorter outer axis is the
   * channel axis. Returns empty unless there are two to four axes.
   */
  public static Optional<ImageShape> fromArrayShape(List<Integer> shape) {
    List<Integer> axes = new ArrayList<>(shape);
    if (axes.size() == 4 && axes.get(1) < axes.get(3)) {
      return Optional.of(new ImageShape(axes.get(0) * axes.get(1), axes.get(2), axes.get(3), 1));
    }
    if (axes.size() == 2 || (axes.size() == 3 && axes.get(0) < axes.get(2))) {
      axes.add(1);
    }
    if (axes.size() == 3) {
      axes.add(0, 1);
    }
    return axes.size() == 4
        ? Optional.of(new ImageShape(axes.get(0), axes.get(1), axes.get(2), axes.get(3)))
        : Optional.empty();
  }

  public int channelCount() {
    return planes * depth;
  }

  public int elementCount() {
    return height * width * channelCount();
  }

  public int minSideLength() {
    return Math.min(height, width);
  }
}
