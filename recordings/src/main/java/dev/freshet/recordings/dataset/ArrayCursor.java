package dev.freshet.recordings.dataset;

import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * Reads a packed array along its first axis, and holds one block of rows at a time. The caller
 * reads no more rows than the array has.
 */
public final class ArrayCursor {
  private static final int BLOCK_BYTES = 1 << 20;

  /** Supplies consecutive blocks of an array. */
  public interface BlockSource {
    /** Returns {@code rowCount} rows from {@code firstRow}, in a buffer with their byte order. */
    ByteBuffer readBlock(long firstRow, int rowCount) throws IOException;
  }

  private final String name;
  private final NumberType type;
  private final long rowCount;
  private final int rowWidth;
  private final BlockSource source;
  private ByteBuffer block = ByteBuffer.allocate(0);
  private long nextBlockRow;

  /**
   * Creates a cursor whose errors call the array {@code name}. A row has {@code rowWidth} elements.
   */
  public ArrayCursor(
      String name, NumberType type, long rowCount, int rowWidth, BlockSource source) {
    this.name = name;
    this.type = type;
    this.rowCount = rowCount;
    this.rowWidth = rowWidth;
    this.source = source;
  }

  /** Writes the next row to {@code target} from {@code offset}. */
  public void readRow(float[] target, int offset) throws IOException {
    ByteBuffer rows = getBlock();
    for (int i = 0; i < rowWidth; i++) {
      target[offset + i] = (float) type.readElement(rows);
    }
  }

  /** Returns the next row of an array that has one element in each row. */
  public double readNumber() throws IOException {
    return type.readElement(getBlock());
  }

  /** Like {@link #readNumber}; throws {@link InputException} unless the number is 0 or 1. */
  public boolean readFlag() throws IOException {
    double value = readNumber();
    if (value != 0 && value != 1) {
      throw new InputException(name + " has the value " + value + "; expected 0 or 1");
    }
    return value == 1;
  }

  private ByteBuffer getBlock() throws IOException {
    if (!block.hasRemaining()) {
      int maxRows = Math.max(1, BLOCK_BYTES / (rowWidth * type.getByteCount()));
      int blockRows = (int) Math.min(maxRows, rowCount - nextBlockRow);
      block = source.readBlock(nextBlockRow, blockRows);
      nextBlockRow += blockRows;
    }
    return block;
  }
}
