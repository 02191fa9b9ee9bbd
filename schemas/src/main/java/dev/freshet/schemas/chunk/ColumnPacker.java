package dev.freshet.schemas.chunk;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.ValueValidator;
import dev.freshet.schemas.wire.ElementType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Converts between flat float arrays and the packed columns of one space. */
public final class ColumnPacker {
  private final String valueDescription;
  private final List<Column> columns;
  private final List<ByteBuffer> buffers;
  private final int elementCount;
  private final int[] columnSizes;

  ColumnPacker(String valueDescription, List<Column> columns, int maxRows) {
    this.valueDescription = valueDescription;
    this.columns = columns;
    columnSizes = columns.stream().mapToInt(Column::getElementCount).toArray();
    elementCount = Arrays.stream(columnSizes).sum();
    buffers =
        columns.stream()
            .map(c -> ByteBuffer.allocate(maxRows * c.getRowBytes()).order(ByteOrder.LITTLE_ENDIAN))
            .toList();
  }

  void validateRow(float[] value) {
    ValueValidator.validateLength(valueDescription, value, elementCount);
    int offset = 0;
    for (int c = 0; c < columnSizes.length; c++) {
      Column column = columns.get(c);
      int end = offset + columnSizes[c];
      for (int i = column.type() == ElementType.FLOAT32 ? end : offset; i < end; i++) {
        if (!Column.canRepresent(column.type(), value[i])) {
          throw new InputException(
              ValueValidator.describeInvalidElement(
                  column, new Space.Integers(column.shape(), column.type()), i - offset, value[i]));
        }
      }
      offset = end;
    }
  }

  void appendRow(float... value) {
    int offset = 0;
    for (int c = 0; c < columns.size(); c++) {
      ByteBuffer buffer = buffers.get(c);
      ElementType type = columns.get(c).type();
      int end = offset + columnSizes[c];
      if (type == ElementType.UINT8) {
        appendBytes(value, offset, end, buffer);
        offset = end;
      }
      for (; offset < end; offset++) {
        if (type == ElementType.FLOAT32) {
          buffer.putFloat(value[offset]);
        } else {
          buffer.putInt((int) value[offset]);
        }
      }
    }
  }

  /** Writes to the backing array, because a relative put for each pixel is several times slower. */
  private static void appendBytes(float[] value, int from, int to, ByteBuffer buffer) {
    byte[] bytes = buffer.array();
    int shift = buffer.position() - from;
    buffer.position(shift + to);
    for (int i = from; i < to; i++) {
      bytes[shift + i] = (byte) value[i];
    }
  }

  void drainTo(Map<Column, byte[]> target) {
    for (int c = 0; c < columns.size(); c++) {
      ByteBuffer buffer = buffers.get(c);
      target.put(columns.get(c), Arrays.copyOf(buffer.array(), buffer.position()));
      buffer.clear();
    }
  }

  /**
   * Packs one row per element of {@code values}; throws {@link InputException} if a row does not
   * match {@code columns}.
   */
  public static Map<Column, byte[]> packRows(
      String valueDescription, List<Column> columns, float[][] values) {
    ColumnPacker packer = new ColumnPacker(valueDescription, columns, values.length);
    for (float[] value : values) {
      packer.validateRow(value);
      packer.appendRow(value);
    }
    Map<Column, byte[]> packed = new LinkedHashMap<>();
    packer.drainTo(packed);
    return packed;
  }

  /** Reads the next row from each column's buffer and concatenates the elements. */
  public static float[] unpackRow(List<Column> columns, Function<Column, ByteBuffer> data) {
    float[] value = new float[columns.stream().mapToInt(Column::getElementCount).sum()];
    int offset = 0;
    for (Column column : columns) {
      ByteBuffer rows = data.apply(column);
      int end = offset + column.getElementCount();
      if (column.type() == ElementType.UINT8) {
        byte[] bytes = new byte[end - offset];
        rows.get(bytes);
        for (int i = 0; i < bytes.length; i++) {
          value[offset + i] = Byte.toUnsignedInt(bytes[i]);
        }
        offset = end;
      }
      for (; offset < end; offset++) {
        value[offset] = column.readElement(rows);
      }
    }
    return value;
  }
}
