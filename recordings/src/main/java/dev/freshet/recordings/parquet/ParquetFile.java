package dev.freshet.recordings.parquet;

import dev.freshet.schemas.InputException;
import dev.hardwood.HardwoodContext;
import dev.hardwood.InputFile;
import dev.hardwood.metadata.ColumnMetaData;
import dev.hardwood.metadata.RowGroup;
import dev.hardwood.reader.ColumnReaders;
import dev.hardwood.reader.ParquetFileReader;
import dev.hardwood.reader.ParquetReadException;
import dev.hardwood.schema.ColumnProjection;
import dev.hardwood.schema.SchemaNode;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads selected columns of a Parquet file row by row, on the calling thread. Select the columns
 * before the first {@link #readNextRow}. Invalid content throws an {@link InputException} that does
 * not name the file, so that the caller can name it with the episode.
 */
public final class ParquetFile implements Closeable {
  /** Has no threads, so it is shared and never closed. */
  static final HardwoodContext CONTEXT = HardwoodContext.create(0);

  private static final int MAX_DEPTH = 32;
  private static final int MAX_BATCH_ROWS = 4096;
  private static final int DECODED_ELEMENT_BYTES = 16;
  private static final int BATCH_BYTES = 4 << 20;

  private final ParquetFileReader reader;
  private final List<ParquetColumn> columns = new ArrayList<>();
  private final Map<String, ParquetColumn> columnsByName = new HashMap<>();
  private final Map<Integer, ParquetCell> cellsByColumnIndex = new LinkedHashMap<>();
  private @Nullable ColumnReaders batches;
  private long maxRowCount = Long.MAX_VALUE;
  private int batchRowCount;
  private int batchRow = -1;

  private interface ReadOperation<T> {
    T run() throws IOException;
  }

  /** Reads the footer of {@code path}. */
  public ParquetFile(Path path) throws IOException {
    reader = translateErrors(() -> ParquetFileReader.open(InputFile.of(path), CONTEXT));
    for (SchemaNode field : reader.getFileSchema().getRootNode().children()) {
      addColumns(field, List.of(field.name()), 0);
    }
  }

  /** Omits maps, and columns that are nested more deeply than {@link #MAX_DEPTH}. */
  private void addColumns(SchemaNode node, List<String> path, int depth) {
    if (node instanceof SchemaNode.PrimitiveNode leaf) {
      ParquetColumn column = new ParquetColumn(path, leaf.column());
      columns.add(column);
      columnsByName.putIfAbsent(column.getName(), column);
    } else if (node instanceof SchemaNode.GroupNode group && depth < MAX_DEPTH) {
      if (group.getListElement() != null) {
        addColumns(group.getListElement(), path, depth + 1);
      } else if (group.isStruct()) {
        for (SchemaNode child : group.children()) {
          addColumns(
              child, Stream.concat(path.stream(), Stream.of(child.name())).toList(), depth + 1);
        }
      }
    }
  }

  private static <T> T translateErrors(ReadOperation<T> operation) throws IOException {
    try {
      return operation.run();
    } catch (ParquetReadException e) {
      throw new InputException("damaged or incomplete Parquet file: " + e.getMessage(), e);
    } catch (UnsupportedOperationException e) {
      throw new InputException("unsupported Parquet file: " + e.getMessage(), e);
    }
  }

  List<ParquetColumn> getColumns() {
    return columns;
  }

  long getRowCount() {
    return reader.getFileMetaData().numRows();
  }

  Optional<String> findMetadata(String key) {
    return Optional.ofNullable(reader.getFileMetaData().keyValueMetadata().get(key));
  }

  /** Returns the cell that holds the current row's value of the column {@code name}. */
  public ParquetCell selectColumn(String name) {
    ParquetColumn column = columnsByName.get(name);
    if (column == null) {
      throw new InputException("column " + InputException.quote(name) + " is missing");
    }
    return cellsByColumnIndex.computeIfAbsent(
        column.schema().columnIndex(), any -> new ParquetCell(this, column));
  }

  /** Advances every selected cell to the next row. Returns false after the last one. */
  public boolean readNextRow() throws IOException {
    return ++batchRow < batchRowCount || translateErrors(this::readNextBatch);
  }

  /** Like {@link #readNextRow}, but decodes no further row. */
  boolean readOnlyFirstRow() throws IOException {
    maxRowCount = 1;
    return readNextRow();
  }

  int getBatchRow() {
    return batchRow;
  }

  private boolean readNextBatch() throws IOException {
    if (batches == null) {
      validateRowGroups(Runtime.getRuntime().maxMemory());
      String[] names =
          cellsByColumnIndex.keySet().stream()
              .map(index -> reader.getFileSchema().getColumn(index).fieldPath().toString())
              .toArray(String[]::new);
      batches =
          reader
              .buildColumnReaders(ColumnProjection.columns(names))
              .batchSize(computeBatchSize())
              .head(maxRowCount)
              .build();
    }
    if (!batches.nextBatch()) {
      return false;
    }
    for (int i = 0; i < batches.getColumnCount(); i++) {
      ParquetCell cell =
          cellsByColumnIndex.get(batches.getColumnReader(i).getColumnSchema().columnIndex());
      if (cell != null) {
        cell.loadBatch(batches.getColumnReader(i));
      }
    }
    batchRowCount = batches.getRecordCount();
    batchRow = 0;
    return true;
  }

  /**
   * The library streams flat columns, and lists that have a page index. It decodes other lists one
   * row group at a time, so this rejects a row group that does not fit in {@code heapBytes}.
   */
  void validateRowGroups(long heapBytes) {
    for (RowGroup group : reader.getFileMetaData().rowGroups()) {
      long elementCount =
          cellsByColumnIndex.keySet().stream()
              .filter(index -> reader.getFileSchema().getColumn(index).maxRepetitionLevel() > 0)
              .map(group.columns()::get)
              .filter(chunk -> chunk.offsetIndexOffset() == null)
              .mapToLong(chunk -> chunk.metaData().numValues())
              .sum();
      if (elementCount > heapBytes / DECODED_ELEMENT_BYTES) {
        throw new InputException(
            "a row group has %d list elements, and the heap holds %d; rewrite the file with a page index (pyarrow's write_page_index=True) or smaller row groups"
                .formatted(elementCount, heapBytes / DECODED_ELEMENT_BYTES));
      }
    }
  }

  /** Bounds a batch's bytes, because a row may hold images. */
  private int computeBatchSize() {
    double bytes = 1;
    for (RowGroup group : reader.getFileMetaData().rowGroups()) {
      for (int index : cellsByColumnIndex.keySet()) {
        ColumnMetaData chunk = group.columns().get(index).metaData();
        bytes += Math.max(chunk.totalUncompressedSize(), chunk.numValues() * Long.BYTES);
      }
    }
    return Math.clamp((long) (BATCH_BYTES / bytes * getRowCount()), 1, MAX_BATCH_ROWS);
  }

  @Override
  public void close() throws IOException {
    try (reader) {
      if (batches != null) {
        batches.close();
      }
    }
  }
}
