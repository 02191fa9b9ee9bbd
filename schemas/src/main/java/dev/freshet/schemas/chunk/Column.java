package dev.freshet.schemas.chunk;

import dev.freshet.schemas.Space;
import dev.freshet.schemas.wire.ElementType;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Locale;

/** The name, element type and row shape of a chunk column. Column names are persisted. */
public record Column(String name, ElementType type, List<Integer> shape) {
  public static final String OBSERVATION = "obs";
  public static final String ACTION = "action";
  private static final String RECURRENT_STATE = "state";
  public static final Column REWARD = new Column("reward", ElementType.FLOAT32, List.of());
  public static final Column LOG_PROB = new Column("log_prob", ElementType.FLOAT32, List.of());

  /**
   * Each step's {@link StepSource}, constant within a chunk. If absent, the source is the policy.
   */
  public static final Column SOURCE = new Column("source", ElementType.UINT8, List.of());

  /**
   * The policy lag, in versions, at the time of a decision whose reward arrived later. Constant
   * within a chunk.
   */
  public static final Column LAG = new Column("lag", ElementType.INT32, List.of());

  /**
   * The id of the canary trial in which the episode was assigned to a version. Constant within an
   * episode, and absent outside a trial.
   */
  public static final Column TRIAL = new Column("trial", ElementType.INT32, List.of());

  public Column {
    shape = List.copyOf(shape);
  }

  /** A chunk is looked up by column many times, and the generated method would hash the shape. */
  @Override
  public int hashCode() {
    return name.hashCode();
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Column column
        && name.equals(column.name)
        && type == column.type
        && hasShape(column.shape);
  }

  /** Unlike {@link List#equals}, creates no iterator. */
  private boolean hasShape(List<Integer> otherShape) {
    boolean equal = shape.size() == otherShape.size();
    for (int axis = 0; equal && axis < shape.size(); axis++) {
      equal = shape.get(axis).equals(otherShape.get(axis));
    }
    return equal;
  }

  /** Returns the column whose single row is the recurrent state before a chunk's first step. */
  public static Column forRecurrentState(int width) {
    return new Column(RECURRENT_STATE, ElementType.FLOAT32, List.of(width));
  }

  public boolean isRecurrentState() {
    return name.equals(RECURRENT_STATE)
        && type == ElementType.FLOAT32
        && shape.size() == 1
        && shape.get(0) > 0
        && shape.get(0) <= Space.MAX_WIDTH;
  }

  /** Returns the number of elements in one row. */
  public int getElementCount() {
    int width = 1;
    for (int axis = 0; axis < shape.size(); axis++) {
      width = Math.multiplyExact(width, shape.get(axis));
    }
    return width;
  }

  public int getRowBytes() {
    return getElementCount() * (type == ElementType.UINT8 ? 1 : 4);
  }

  /** Formats the element type and shape, for example {@code float32[4]}. */
  String formatType() {
    return type.name().toLowerCase(Locale.ROOT) + shape.subList(0, Math.min(shape.size(), 8));
  }

  /** Returns whether {@code value} identifies exactly one value of {@code type}. */
  public static boolean canRepresent(ElementType type, float value) {
    int integer = (int) value;
    return switch (type) {
      case FLOAT32 -> true;
      case INT32 -> integer == value && Math.abs(value) < 1 << 24;
      case UINT8 -> (integer & 0xFF) == value;
    };
  }

  /** Reads the next element of this column's rows. */
  public float readElement(ByteBuffer rows) {
    return switch (type) {
      case FLOAT32 -> rows.getFloat();
      case INT32 -> (float) rows.getInt();
      case UINT8 -> Byte.toUnsignedInt(rows.get());
    };
  }
}
