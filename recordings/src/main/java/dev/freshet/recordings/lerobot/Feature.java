package dev.freshet.recordings.lerobot;

import dev.freshet.recordings.parquet.SpacesJson;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.wire.ElementType;
import java.util.List;
import java.util.Locale;

/**
 * An entry of {@code features} in {@code meta/info.json}.
 *
 * @param dtype a NumPy type name, {@code image}, {@code video}, or another that is not read
 * @param shape for an image or video, the height, width and channel count
 */
record Feature(String key, String dtype, List<Integer> shape) {
  static final String OBSERVATION_PREFIX = "observation.";
  static final String ACTION = "action";
  static final String REWARD = "next.reward";
  static final String DONE = "next.done";
  static final String TRUNCATED = "next.truncated";
  static final String TIMESTAMP = "timestamp";
  static final String FRAME_INDEX = "frame_index";
  static final String EPISODE_INDEX = "episode_index";
  static final String INDEX = "index";
  static final String TASK_INDEX = "task_index";

  /** Returns the feature that an export stores an observation's {@code leaf} in. */
  static Feature fromLeaf(Space.Leaf leaf) {
    Column column = leaf.column();
    boolean isVideo =
        column.type() == ElementType.UINT8
            && column.shape().size() == 3
            && column.shape().get(2) == 3;
    String key = SpacesJson.getPartKey(leaf).replace('/', '.');
    if (key.equals(TASK_INDEX) && leaf.space() instanceof Space.Discrete) {
      return new Feature(key, "int64", List.of(1));
    }
    if (key.isEmpty()) {
      key = OBSERVATION_PREFIX + (isVideo ? "image" : "state");
    } else if (!key.startsWith(OBSERVATION_PREFIX)) {
      key = OBSERVATION_PREFIX + (isVideo ? "images." : "") + key;
    }
    return isVideo
        ? new Feature(key, "video", column.shape())
        : createVector(key, column.type(), column.getElementCount());
  }

  static Feature createVector(String key, ElementType type, int elementCount) {
    return new Feature(key, type.name().toLowerCase(Locale.ROOT), List.of(elementCount));
  }

  boolean isVideo() {
    return dtype.equals("video");
  }

  boolean isVisual() {
    return isVideo() || dtype.equals("image");
  }

  boolean isNumeric() {
    return dtype.matches("(float|u?int)\\d+|bool");
  }

  ElementType getElementType() {
    if (isVisual() || dtype.equals("uint8")) {
      return ElementType.UINT8;
    }
    return dtype.startsWith("float") ? ElementType.FLOAT32 : ElementType.INT32;
  }

  /** Saturates at {@link Integer#MAX_VALUE}. */
  int getElementCount() {
    return (int) shape.stream().mapToDouble(n -> n).reduce(1, (a, b) -> a * b);
  }
}
