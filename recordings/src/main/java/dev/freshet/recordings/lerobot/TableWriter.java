package dev.freshet.recordings.lerobot;

import static dev.hardwood.metadata.RepetitionType.REQUIRED;

import dev.freshet.recordings.parquet.ParquetWriters;
import dev.hardwood.OutputFile;
import dev.hardwood.metadata.LogicalType;
import dev.hardwood.metadata.PhysicalType;
import dev.hardwood.schema.FileSchema;
import dev.hardwood.writer.ListBuilder;
import dev.hardwood.writer.ParquetFileWriter;
import dev.hardwood.writer.StructBuilder;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Writes a metadata table, whose schema follows from the values of its first row. */
final class TableWriter implements Closeable {
  private final Path file;
  private final Map<String, String> metadata;
  private @Nullable ParquetFileWriter writer;

  TableWriter(Path file, Map<String, String> metadata) {
    this.file = file;
    this.metadata = metadata;
  }

  /** Appends a row. A value is a Long, a Double, a String, or a non-empty List of values. */
  void writeRow(Map<String, Object> values) throws IOException {
    if (writer == null) {
      FileSchema schema =
          FileSchema.builder(
                  "table", row -> values.forEach((name, value) -> declareColumn(row, name, value)))
              .build();
      writer = ParquetWriters.createWriter(OutputFile.of(file), schema);
      writer.keyValueMetadata(metadata);
    }
    writer
        .rowWriter()
        .writeRow(row -> values.forEach((name, value) -> setColumn(row, name, value)));
  }

  private static void declareColumn(FileSchema.StructBuilder row, String name, Object value) {
    if (value instanceof List<?> items) {
      row.list(name, REQUIRED, element -> declareElement(element, items.getFirst()));
    } else if (value instanceof String) {
      row.primitive(name, LogicalType.string(), REQUIRED);
    } else {
      row.primitive(name, getNumberType(value), REQUIRED);
    }
  }

  private static void declareElement(FileSchema.ElementBuilder element, Object value) {
    if (value instanceof List<?> items) {
      element.list(REQUIRED, inner -> declareElement(inner, items.getFirst()));
    } else if (value instanceof String) {
      element.primitive(LogicalType.string(), REQUIRED);
    } else {
      element.primitive(getNumberType(value), REQUIRED);
    }
  }

  private static PhysicalType getNumberType(Object value) {
    return value instanceof Long ? PhysicalType.INT64 : PhysicalType.DOUBLE;
  }

  private static void setColumn(StructBuilder row, String name, Object value) {
    if (value instanceof List<?> items) {
      row.setList(name, list -> addItems(list, items));
    } else {
      row.setValue(name, value);
    }
  }

  private static void addItems(ListBuilder list, List<?> items) {
    for (Object item : items) {
      if (item instanceof List<?> innerItems) {
        list.addList(inner -> addItems(inner, innerItems));
      } else {
        list.addValue(item);
      }
    }
  }

  @Override
  public void close() throws IOException {
    if (writer != null) {
      writer.close();
    }
  }
}
