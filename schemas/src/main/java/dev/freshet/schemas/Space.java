package dev.freshet.schemas;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.wire.ElementType;
import java.io.Serializable;
import java.text.Normalizer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.zip.CRC32;

/**
 * An observation or action space: a single leaf, or a tree of named sub-spaces. In Java, a value is
 * the concatenated elements of all leaves, with sub-spaces sorted by name.
 *
 * <p>The {@code type} tags and record component names are persisted in policy files. {@code
 * toString()} is persisted in checkpoints and compared on restore, so it must not change.
 */
@JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "type")
@JsonSubTypes({
  @JsonSubTypes.Type(value = Space.Array.class, name = "array"),
  @JsonSubTypes.Type(value = Space.Integers.class, name = "integers"),
  @JsonSubTypes.Type(value = Space.Box.class, name = "box"),
  @JsonSubTypes.Type(value = Space.Discrete.class, name = "discrete"),
  @JsonSubTypes.Type(value = Space.MultiDiscrete.class, name = "multi_discrete"),
  @JsonSubTypes.Type(value = Space.Parts.class, name = "parts")
})
public sealed interface Space extends Serializable {
  /** The maximum number of elements in one value. */
  int MAX_WIDTH = 1 << 20;

  int MAX_LEAVES = 64;

  /** The maximum bucket count of a hashed leaf. A float represents each bucket exactly. */
  int MAX_BUCKETS = 1 << 24;

  /** A leaf with its chunk column, whose elements start at index {@code offset} of a flat value. */
  record Leaf(Column column, Simple space, int offset) {}

  /** Returns the leaves in order, with {@code name} as the root of their column names. */
  List<Leaf> leaves(String name);

  /** Returns the column of each leaf, with {@code name} as the root of the column names. */
  default List<Column> columns(String name) {
    return leaves(name).stream().map(Leaf::column).toList();
  }

  /** Returns the number of elements in one value, over all leaves. */
  int width();

  /**
   * Returns the size of a value's network encoding: one-hot for a discrete leaf, otherwise one per
   * element.
   */
  int outputs();

  /** Returns a copy of {@code value} with each {@link Box} element clamped to its bounds. */
  default float[] clip(float[] value) {
    float[] clipped = value.clone();
    for (Leaf leaf : leaves("")) {
      for (int i = 0;
          leaf.space() instanceof Box box && i < box.width() && leaf.offset() + i < value.length;
          i++) {
        clipped[leaf.offset() + i] =
            Math.max(box.low().get(i), Math.min(box.high().get(i), value[leaf.offset() + i]));
      }
    }
    return clipped;
  }

  /** A leaf space, which maps to one column. */
  sealed interface Simple extends Space {
    Column column(String name);

    /** Returns whether {@code value} is valid for the element at {@code index}. */
    boolean allows(int index, float value);

    default Optional<ImageShape> imageShape() {
      return Optional.empty();
    }

    @Override
    default List<Leaf> leaves(String name) {
      return List.of(new Leaf(column(name), this, 0));
    }

    @Override
    default int width() {
      return column("").getElementCount();
    }

    @Override
    default int outputs() {
      return width();
    }
  }

  private static List<Integer> validateShape(List<Integer> shape) {
    double width = shape.stream().mapToDouble(n -> Math.max(n, 0)).reduce(1, (a, b) -> a * b);
    if (width < 1 || width > MAX_WIDTH) {
      throw new InputException(
          "a shape must have from 1 to " + MAX_WIDTH + " elements, not " + shape);
    }
    return List.copyOf(shape);
  }

  /** Finite floats of a fixed shape. */
  record Array(List<Integer> shape) implements Simple {
    public Array {
      shape = validateShape(shape);
    }

    @Override
    public Column column(String name) {
      return new Column(name, ElementType.FLOAT32, shape);
    }

    @Override
    public boolean allows(int index, float value) {
      return Float.isFinite(value);
    }

    @Override
    public String toString() {
      return "{shape: " + shape + "}";
    }
  }

  /** Integers that a float represents exactly. A uint8 array with two to four axes is an image. */
  record Integers(List<Integer> shape, ElementType dtype) implements Simple {
    public Integers {
      shape = validateShape(shape);
    }

    @Override
    public Column column(String name) {
      return new Column(name, dtype, shape);
    }

    @Override
    public boolean allows(int index, float value) {
      return Column.canRepresent(dtype, value);
    }

    @Override
    public Optional<ImageShape> imageShape() {
      return dtype == ElementType.UINT8 ? ImageShape.fromArrayShape(shape) : Optional.empty();
    }

    @Override
    public String toString() {
      return "{shape: " + shape + ", dtype: " + dtype.name().toLowerCase(Locale.ROOT) + "}";
    }
  }

  /** A vector of finite floats, each between its own bounds, which may be equal or infinite. */
  record Box(List<Float> low, List<Float> high) implements Simple {
    public Box {
      low = List.copyOf(low);
      high = List.copyOf(high);
      if (low.isEmpty() || low.size() != high.size()) {
        throw new InputException(
            "low and high must be non-empty lists of the same length, not "
                + low.size()
                + " and "
                + high.size());
      }
      for (int i = 0; i < low.size(); i++) {
        if (!(low.get(i) <= high.get(i)) || Float.isNaN(high.get(i) - low.get(i))) {
          throw new InputException(
              "invalid bounds at index "
                  + i
                  + ": low="
                  + low.get(i)
                  + ", high="
                  + high.get(i)
                  + "; expected low <= high, with a finite number in the range");
        }
      }
    }

    public float midpoint(int index) {
      return low.get(index) + halfRange(index);
    }

    public float halfRange(int index) {
      return (high.get(index) - low.get(index)) / 2;
    }

    @Override
    public Column column(String name) {
      return new Column(name, ElementType.FLOAT32, List.of(width()));
    }

    @Override
    public int width() {
      return low.size();
    }

    @Override
    public boolean allows(int index, float value) {
      return value >= low.get(index) && value <= high.get(index) && Float.isFinite(value);
    }

    @Override
    public String toString() {
      return "{low: " + low + ", high: " + high + "}";
    }
  }

  /**
   * An integer from 0 to {@code count - 1}. If {@code hashed}, users supply arbitrary text, which
   * is hashed to a bucket.
   */
  record Discrete(int count, @JsonInclude(JsonInclude.Include.NON_DEFAULT) boolean hashed)
      implements Simple {
    private static final Pattern INTEGRAL_DECIMAL = Pattern.compile("^(-?\\d+)\\.0+$");
    private static final Pattern BOOLEAN_LITERAL = Pattern.compile("(?i)true|false");

    public Discrete(int count) {
      this(count, false);
    }

    /**
     * Returns the CRC-32 of {@code text} in UTF-8, modulo {@code count}. The text is first trimmed
     * and NFC-normalized, {@code 7.0} becomes {@code 7} and {@code True} becomes {@code true}, so
     * the bucket does not depend on the tool that wrote a file.
     */
    public int hashToBucket(String text) {
      CRC32 hash = new CRC32();
      String normalized = text.strip();
      if (normalized.endsWith("0") && normalized.contains(".")) {
        normalized = INTEGRAL_DECIMAL.matcher(normalized).replaceFirst("$1");
      }
      if ((normalized.endsWith("e") || normalized.endsWith("E"))
          && BOOLEAN_LITERAL.matcher(normalized).matches()) {
        normalized = normalized.toLowerCase(Locale.ROOT);
      }
      byte[] bytes = normalized.getBytes(UTF_8);
      // ASCII text is already normalized.
      hash.update(
          bytes.length == normalized.length()
              ? bytes
              : Normalizer.normalize(normalized, Normalizer.Form.NFC).getBytes(UTF_8));
      return (int) (hash.getValue() % count);
    }

    public Discrete {
      int maxCount = hashed ? MAX_BUCKETS : MAX_WIDTH;
      if (count < 1 || count > maxCount) {
        throw new InputException(
            "a discrete space must have from 1 to " + maxCount + " values, not " + count);
      }
    }

    @Override
    public Column column(String name) {
      return new Column(name, ElementType.INT32, List.of());
    }

    @Override
    public int width() {
      return 1;
    }

    @Override
    public int outputs() {
      return count;
    }

    @Override
    public boolean allows(int index, float value) {
      return value >= 0 && value < count && value == (int) value;
    }

    @Override
    public String toString() {
      return (hashed ? "{hashed: " : "{discrete: ") + count + "}";
    }
  }

  /** A vector of integers, in which element {@code i} is from 0 to {@code counts[i] - 1}. */
  record MultiDiscrete(List<Integer> counts) implements Simple {
    public MultiDiscrete {
      counts = List.copyOf(counts);
      if (counts.isEmpty()
          || Collections.min(counts) < 1
          || counts.stream().mapToLong(count -> count).sum() > MAX_WIDTH) {
        throw new InputException(
            "a multi-discrete space must have positive counts with a sum from 1 to "
                + MAX_WIDTH
                + ", not "
                + counts);
      }
    }

    @Override
    public Column column(String name) {
      return new Column(name, ElementType.INT32, List.of(width()));
    }

    @Override
    public int width() {
      return counts.size();
    }

    @Override
    public int outputs() {
      return counts.stream().mapToInt(count -> count).sum();
    }

    @Override
    public boolean allows(int index, float value) {
      return value >= 0 && value < counts.get(index) && value == (int) value;
    }

    @Override
    public String toString() {
      return "{multi_discrete: " + counts + "}";
    }
  }

  /**
   * A composite of named sub-spaces. A leaf's column name is its path, such as {@code
   * obs/arm/joints}.
   */
  record Parts(Map<String, Space> parts) implements Space {
    public Parts {
      parts = Collections.unmodifiableMap(new TreeMap<>(parts));
      for (String name : parts.keySet()) {
        if (!name.matches("[ -~]{1,100}")) {
          throw new InputException(
              "the name "
                  + InputException.quote(name)
                  + " must have from 1 to 100 ASCII characters");
        }
      }
      List<Column> columns = leaves(parts, "").stream().map(Leaf::column).toList();
      if (columns.isEmpty() || columns.size() > MAX_LEAVES) {
        throw new InputException(
            "it must have from 1 to " + MAX_LEAVES + " leaves, not " + columns.size());
      }
      if (columns.stream().map(Column::name).distinct().count() < columns.size()) {
        throw new InputException("two of its leaves have the same path");
      }
      if (leaves(parts, "").stream()
              .mapToInt(leaf ->
                  leaf.space() instanceof Discrete discrete && discrete.hashed()
                      ? 1
                      : leaf.space().outputs())
              .sum()
          > MAX_WIDTH) {
        throw new InputException("its leaves may have at most " + MAX_WIDTH + " elements in total");
      }
    }

    @Override
    public List<Leaf> leaves(String name) {
      return leaves(parts, name);
    }

    private static List<Leaf> leaves(Map<String, Space> parts, String name) {
      List<Leaf> leaves = new ArrayList<>();
      int offset = 0;
      for (Map.Entry<String, Space> part : parts.entrySet()) {
        for (Leaf leaf : part.getValue().leaves(name + "/" + part.getKey())) {
          leaves.add(new Leaf(leaf.column(), leaf.space(), offset));
          offset += leaf.column().getElementCount();
        }
      }
      return leaves;
    }

    @Override
    public int width() {
      return parts.values().stream().mapToInt(Space::width).sum();
    }

    @Override
    public int outputs() {
      return parts.values().stream().mapToInt(Space::outputs).sum();
    }

    @Override
    public String toString() {
      return parts.entrySet().stream()
          .map(part -> part.getKey() + ": " + part.getValue())
          .collect(Collectors.joining(", ", "{", "}"));
    }
  }
}
