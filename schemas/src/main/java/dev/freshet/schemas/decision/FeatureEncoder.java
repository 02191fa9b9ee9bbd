package dev.freshet.schemas.decision;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.Column;
import java.math.BigDecimal;
import java.nio.FloatBuffer;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Encodes named features as flat values of one space. Immutable and thread-safe. */
public final class FeatureEncoder {
  private final Space space;
  private final String path;
  private final int width;

  /** The encoder of each named part, in order. Empty for a leaf. */
  private final Map<String, FeatureEncoder> parts = new LinkedHashMap<>();

  /** Creates an encoder whose error messages call a value {@code path}. */
  public FeatureEncoder(String path, Space space) {
    this.space = space;
    this.path = path;
    width = space.width();
    if (space instanceof Space.Parts composite) {
      composite
          .parts()
          .forEach((name, part) -> parts.put(name, new FeatureEncoder(path + "/" + name, part)));
    }
  }

  /** Calls {@link #encodeFeatures} for an observation of {@code space}. */
  public static float[] encodeObservation(Space space, Map<String, ?> features) {
    return new FeatureEncoder(Column.OBSERVATION, space).encodeFeatures(features);
  }

  /**
   * Flattens {@code features} in the order of the space. A feature is a map for a composite
   * sub-space, a number or {@code float[]} for a leaf, or any non-array object for a hashed leaf.
   */
  public float[] encodeFeatures(Map<String, ?> features) {
    FloatBuffer output = FloatBuffer.allocate(width);
    appendFeature(features, output);
    return output.array();
  }

  private void appendFeature(@Nullable Object value, FloatBuffer output) {
    if (value == null) {
      throw new InputException(path + " is missing");
    } else if (!parts.isEmpty() && value instanceof Map<?, ?> values) {
      parts.forEach((name, part) -> part.appendFeature(values.get(name), output));
    } else if (space instanceof Space.Discrete buckets && buckets.hashed()) {
      output.put((float) buckets.hashToBucket(formatHashKey(value, path)));
    } else if (value instanceof Number number && width == 1) {
      output.put(number.floatValue());
    } else if (value instanceof float[] elements && elements.length == width) {
      output.put(elements);
    } else {
      throw new InputException(path + " does not match the space " + space);
    }
  }

  /** An array is rejected, because it would print its identity. */
  private static String formatHashKey(Object value, String path) {
    if (value.getClass().isArray()) {
      throw new InputException(path + " is hashed, and so cannot be an array");
    }
    return formatScalar(value);
  }

  /** Returns {@code value} as text, with no fraction or exponent if it is an integral float. */
  public static String formatScalar(Object value) {
    return (value instanceof Double || value instanceof Float)
            && ((Number) value).doubleValue() % 1 == 0
        ? new BigDecimal(((Number) value).doubleValue()).toPlainString()
        : value.toString();
  }
}
