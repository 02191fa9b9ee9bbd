package dev.freshet.recordings.parquet;

import dev.freshet.schemas.InputException;
import dev.freshet.schemas.wire.ElementType;
import dev.hardwood.metadata.LogicalType;
import dev.hardwood.schema.ColumnSchema;
import java.util.List;

/**
 * A leaf column of a Parquet file.
 *
 * @param path the top-level name, then the names of nested struct fields; lists add no name
 */
record ParquetColumn(List<String> path, ColumnSchema schema) {
  /** Returns the dotted path. */
  String getName() {
    return String.join(".", path);
  }

  void validateNumeric() {
    if (isBinary() || schema.logicalType() instanceof LogicalType.DecimalType) {
      throw createError(
          "has the type " + describeType() + "; expected floats, integers or booleans");
    }
  }

  /** Returns the type that holds the values; throws {@link InputException} if not numbers. */
  ElementType getElementType() {
    validateNumeric();
    if (LogicalType.intType(8, false).equals(schema.logicalType())) {
      return ElementType.UINT8;
    }
    return switch (schema.type()) {
      case BOOLEAN, INT32, INT64 -> ElementType.INT32;
      default -> ElementType.FLOAT32;
    };
  }

  boolean isBinary() {
    return switch (schema.type()) {
      case BOOLEAN, INT32, INT64, FLOAT, DOUBLE -> false;
      default -> !(schema.logicalType() instanceof LogicalType.Float16Type);
    };
  }

  String describeType() {
    return String.valueOf(schema.logicalType() == null ? schema.type() : schema.logicalType());
  }

  InputException createError(String description) {
    return new InputException("column " + InputException.quote(getName()) + " " + description);
  }
}
