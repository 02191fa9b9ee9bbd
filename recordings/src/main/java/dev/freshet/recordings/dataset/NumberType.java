package dev.freshet.recordings.dataset;

import dev.freshet.schemas.wire.ElementType;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.stream.Stream;

/** The element type of a packed array, with NumPy's name and type code. */
public enum NumberType {
  BOOL('b', 1),
  INT8('i', 1),
  INT16('i', 2),
  INT32('i', 4),
  INT64('i', 8),
  UINT8('u', 1),
  UINT16('u', 2),
  UINT32('u', 4),
  UINT64('u', 8),
  FLOAT16('f', 2),
  FLOAT32('f', 4),
  FLOAT64('f', 8);

  private final char kind;
  private final int byteCount;

  NumberType(char kind, int byteCount) {
    this.kind = kind;
    this.byteCount = byteCount;
  }

  /** Returns the type with NumPy's kind code {@code kind} and {@code byteCount} bytes, if any. */
  public static Optional<NumberType> find(char kind, int byteCount) {
    return Stream.of(values())
        .filter(type -> type.kind == kind && type.byteCount == byteCount)
        .findFirst();
  }

  public int getByteCount() {
    return byteCount;
  }

  public boolean isFloat() {
    return kind == 'f';
  }

  /** Returns the type of an observation with these elements, as for a Gymnasium {@code Box}. */
  public ElementType toElementType() {
    if (isFloat() || this == BOOL) {
      return ElementType.FLOAT32;
    }
    return this == UINT8 ? ElementType.UINT8 : ElementType.INT32;
  }

  /** Reads one element from {@code buffer}, in the buffer's byte order. */
  double readElement(ByteBuffer buffer) {
    return switch (this) {
      case BOOL, INT8 -> buffer.get();
      case INT16 -> buffer.getShort();
      case INT32 -> buffer.getInt();
      case INT64 -> (double) buffer.getLong();
      case UINT8 -> Byte.toUnsignedInt(buffer.get());
      case UINT16 -> Short.toUnsignedInt(buffer.getShort());
      case UINT32 -> (double) Integer.toUnsignedLong(buffer.getInt());
      case UINT64 -> {
        long bits = buffer.getLong();
        yield (double) bits + (bits < 0 ? 0x1p64 : 0);
      }
      case FLOAT16 -> Float.float16ToFloat(buffer.getShort());
      case FLOAT32 -> buffer.getFloat();
      case FLOAT64 -> buffer.getDouble();
    };
  }
}
