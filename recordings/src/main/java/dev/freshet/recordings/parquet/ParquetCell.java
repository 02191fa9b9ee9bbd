package dev.freshet.recordings.parquet;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.freshet.schemas.InputException;
import dev.hardwood.Validity;
import dev.hardwood.metadata.LogicalType;
import dev.hardwood.metadata.PhysicalType;
import dev.hardwood.reader.ColumnReader;
import dev.hardwood.reader.LayerKind;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One column's value in the current row of a {@link ParquetFile}: a scalar, or the elements of
 * nested lists in row-major order. A null, or a wrong type or length, throws {@link
 * InputException}.
 */
public final class ParquetCell {
  private final ParquetFile file;
  private final ParquetColumn column;

  /** For each list level from the outermost, the index of each list's first item. */
  private int[][] listOffsets = {};

  private Validity validity = Validity.NO_NULLS;
  private @Nullable ColumnReader batch;

  // The batch's numbers, converted on first use.
  private float @Nullable [] floats;
  private double @Nullable [] doubles;

  private long lastInteger;
  private String lastIntegerText = "0";

  ParquetCell(ParquetFile file, ParquetColumn column) {
    this.file = file;
    this.column = column;
  }

  void loadBatch(ColumnReader reader) {
    batch = reader;
    validity = reader.getLeafValidity();
    floats = null;
    doubles = null;
    listOffsets =
        IntStream.range(0, reader.getLayerCount())
            .filter(layer -> reader.getLayerKind(layer) == LayerKind.REPEATED)
            .mapToObj(reader::getLayerOffsets)
            .toArray(int[][]::new);
  }

  /** Returns the index in the batch of the first element of the row {@code rowOffset} ahead. */
  private int findStart(int rowOffset) {
    int index = file.getBatchRow() + rowOffset;
    for (int[] offsets : listOffsets) {
      index = offsets[index];
    }
    return index;
  }

  /** Returns the index in the batch of the row's first element, of {@code count}. */
  private int findElements(int count) {
    int start = findStart(0);
    int length = findStart(1) - start;
    if (length != count) {
      throw column.createError("has " + length + " elements; expected " + count);
    }
    for (int i = 0; validity.hasNulls() && i < count; i++) {
      if (validity.isNull(start + i)) {
        throw column.createError(listOffsets.length == 0 ? "is null" : "has a null element");
      }
    }
    return start;
  }

  /** Returns whether the value is null, or an empty list. */
  public boolean isAbsent() {
    int start = findStart(0);
    return start == findStart(1) || validity.isNull(start);
  }

  /** Returns the length of the first list at each level; empty for a scalar. */
  List<Integer> getShape() {
    List<Integer> shape = new ArrayList<>();
    int index = file.getBatchRow();
    for (int[] offsets : listOffsets) {
      int length = offsets[index + 1] - offsets[index];
      if (length == 0) {
        throw column.createError("is null or an empty list");
      }
      shape.add(length);
      index = offsets[index];
    }
    return shape;
  }

  /** Copies exactly {@code count} elements to {@code target}, from index {@code offset}. */
  public void readFloats(float[] target, int offset, int count) {
    int start = findElements(count);
    if (floats == null) {
      floats = convertToFloats();
    }
    System.arraycopy(floats, start, target, offset, count);
  }

  public double readDouble() {
    return getDoubles()[findElements(1)];
  }

  /** Reads an integer, which may be stored as a float, as pandas does in a column with nulls. */
  public long readLong() {
    if (column.schema().type() == PhysicalType.INT64 && column.schema().logicalType() == null) {
      return requireNonNull(batch).getLongs()[findElements(1)];
    }
    return toInteger(readDouble());
  }

  /** Reads a list of integers of any length. */
  int[] readIntegers() {
    int count = findStart(1) - findStart(0);
    int start = findElements(count);
    return Arrays.stream(getDoubles(), start, start + count)
        .mapToInt(value -> Math.clamp(toInteger(value), Integer.MIN_VALUE, Integer.MAX_VALUE))
        .toArray();
  }

  private long toInteger(double value) {
    if (value != Math.rint(value) || Double.isInfinite(value)) {
      throw column.createError("is " + value + "; expected an integer");
    }
    return (long) value;
  }

  public boolean readBoolean() {
    double value = readDouble();
    if (value != 0 && value != 1) {
      throw column.createError("is " + value + "; expected a boolean, 0 or 1");
    }
    return value == 1;
  }

  /** Reads a string, or an integer in decimal. */
  public String readText() {
    if (column.schema().type() == PhysicalType.BYTE_ARRAY) {
      return new String(readBytes(), UTF_8);
    }
    long value =
        column.schema().type() == PhysicalType.INT64
            ? requireNonNull(batch).getLongs()[findElements(1)]
            : readLong();
    if (value != lastInteger) {
      lastInteger = value;
      lastIntegerText = String.valueOf(value);
    }
    return lastIntegerText;
  }

  public byte[] readBytes() {
    if (!column.isBinary()) {
      throw column.createError("has the type " + column.describeType() + "; expected bytes");
    }
    return requireNonNull(batch).getBinaryValues().getBinary(findElements(1));
  }

  private float[] convertToFloats() {
    if (column.schema().type() == PhysicalType.FLOAT) {
      return requireNonNull(batch).getFloats();
    }
    double[] values = getDoubles();
    float[] converted = new float[values.length];
    for (int i = 0; i < values.length; i++) {
      converted[i] = (float) values[i];
    }
    return converted;
  }

  private double[] getDoubles() {
    if (doubles == null) {
      doubles = convertToDoubles(requireNonNull(batch));
    }
    return doubles;
  }

  private double[] convertToDoubles(ColumnReader reader) {
    column.validateNumeric();
    if (column.schema().type() == PhysicalType.DOUBLE) {
      return reader.getDoubles();
    }
    double[] values = new double[reader.getValueCount()];
    switch (column.schema().type()) {
      case BOOLEAN -> {
        boolean[] flags = reader.getBooleans();
        Arrays.setAll(values, i -> flags[i] ? 1 : 0);
      }
      case INT32 -> {
        int[] integers = reader.getInts();
        boolean isUnsigned = LogicalType.intType(32, false).equals(column.schema().logicalType());
        Arrays.setAll(
            values, i -> (double) (isUnsigned ? Integer.toUnsignedLong(integers[i]) : integers[i]));
      }
      case INT64 -> {
        long[] integers = reader.getLongs();
        Arrays.setAll(values, i -> (double) integers[i]);
      }
      default -> {
        float[] numbers = reader.getFloats();
        Arrays.setAll(values, i -> numbers[i]);
      }
    }
    return values;
  }
}
