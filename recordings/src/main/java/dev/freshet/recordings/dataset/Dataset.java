package dev.freshet.recordings.dataset;

import java.io.Closeable;
import java.io.IOException;
import java.util.List;

/**
 * A file or directory of steps. It holds only metadata, and no open file. A method throws {@link
 * dev.freshet.schemas.InputException} that names the file, and the episode if there is one, for
 * data that is damaged, partial or unsupported.
 */
public interface Dataset {
  /** Returns what each row holds. */
  DatasetSchema getSchema();

  /**
   * Opens a reader of all rows, in a fixed order and in constant memory.
   *
   * @param row the buffer that the reader fills. It reads only the observation parts in {@link
   *     DatasetRow#parts}, a sublist of the schema's in any order, which may be empty.
   */
  RowReader openRows(DatasetRow row) throws IOException;

  /** Reads a dataset row by row into one {@link DatasetRow}. */
  interface RowReader extends Closeable {
    /** Fills the row with the next step. Returns false after the last one. */
    boolean readNextRow() throws IOException;
  }

  /** Creates a row for {@link #openRows} that holds the observation parts {@code parts}. */
  default DatasetRow createRow(List<ObservationPart> parts) {
    return new DatasetRow(parts, getSchema().action().width());
  }
}
