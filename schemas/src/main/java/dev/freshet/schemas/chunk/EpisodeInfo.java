package dev.freshet.schemas.chunk;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.wire.ElementType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The numeric {@code info} values of an episode's last step, such as {@code is_success}. The
 * episode's last chunk has a column {@code info/KEY} for each, with one {@code FLOAT32} element.
 */
public final class EpisodeInfo {
  /** Precedes a key in the name of its column, and of its metric. Persisted. */
  public static final String PREFIX = "info/";

  /** The name of the metric for the mean number of steps in an episode. */
  public static final String LENGTH_METRIC = "episode_length";

  /** The key of an episode's success, which the limits on the number of keys never exclude. */
  public static final String SUCCESS_KEY = "is_success";

  /** The maximum number of keys in one episode. */
  public static final int MAX_KEY_COUNT = 16;

  private static final Pattern VALID_KEY = Pattern.compile("[A-Za-z0-9_./-]{1,64}");

  private EpisodeInfo() {}

  /**
   * Returns {@code chunk} with a column for each boolean and finite number in {@code info} that has
   * a valid key. Beyond {@link #MAX_KEY_COUNT}, the alphabetically last keys are omitted.
   */
  public static Chunk attachValues(Chunk chunk, Map<String, ?> info) {
    Map<Column, byte[]> columns = new HashMap<>();
    info.keySet().stream()
        .filter(key -> VALID_KEY.matcher(key).matches() && Float.isFinite(toFloat(info.get(key))))
        .sorted(
            Comparator.comparing((String key) -> !key.equals(SUCCESS_KEY))
                .thenComparing(Comparator.naturalOrder()))
        .limit(MAX_KEY_COUNT)
        .forEach(key ->
            columns.put(
                createColumn(key),
                ByteBuffer.allocate(Float.BYTES)
                    .order(ByteOrder.LITTLE_ENDIAN)
                    .putFloat(toFloat(info.get(key)))
                    .array()));
    return chunk.withColumns(columns);
  }

  /** Returns a number or a boolean as a float, and NaN for any other value. */
  public static float toFloat(@Nullable Object value) {
    if (value instanceof Boolean flag) {
      return flag ? 1 : 0;
    }
    return value instanceof Number number ? number.floatValue() : Float.NaN;
  }

  /** Returns the finite values of a valid {@code chunk}, sorted by key. */
  public static Map<String, Float> readValues(Chunk chunk) {
    Map<String, Float> values = new TreeMap<>();
    for (Column column : chunk.columns().keySet()) {
      if (isInfoColumn(column)) {
        values.put(getKey(column), chunk.getColumnBuffer(column).getFloat());
      }
    }
    values.values().removeIf(value -> !Float.isFinite(value));
    return values;
  }

  static boolean isInfoColumn(Column column) {
    return column.name().startsWith(PREFIX);
  }

  /**
   * Throws {@link InputException} if an info column of {@code chunk} is malformed.
   *
   * @param columnCount the number of info columns up to and including {@code column}
   */
  static void validateColumn(Chunk chunk, Column column, int columnCount) {
    String key = getKey(column);
    if (!VALID_KEY.matcher(key).matches()
        || !column.equals(createColumn(key))
        || chunk.getColumnBytes(column).length != Float.BYTES
        || columnCount > MAX_KEY_COUNT) {
      throw new InputException(
          "invalid column %s; expected at most %d info columns, each with one float32 scalar and a key that matches %s"
              .formatted(InputException.quote(column.name()), MAX_KEY_COUNT, VALID_KEY));
    }
  }

  private static String getKey(Column column) {
    return column.name().substring(PREFIX.length());
  }

  private static Column createColumn(String key) {
    return new Column(PREFIX + key, ElementType.FLOAT32, List.of());
  }
}
