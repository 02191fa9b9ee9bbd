package dev.freshet.recordings.numpy;

import dev.freshet.recordings.dataset.DatasetRow;
import dev.freshet.recordings.dataset.DatasetSchema;
import dev.freshet.recordings.dataset.ObservationPart;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.wire.ElementType;
import java.io.IOException;
import java.util.List;

/** A convention for the names and rows of an archive's arrays. */
sealed interface NpzLayout permits D4rlLayout, ImitationLayout {
  /** Fills one {@link DatasetRow} with each step in turn. */
  interface RowSource {
    /** Returns false after the last step. */
    boolean readNextRow() throws IOException;
  }

  /** Validates the arrays' headers against each other, and returns what the rows hold. */
  DatasetSchema readSchema(NpzArchive archive) throws IOException;

  RowSource openRows(NpzArchive archive, DatasetRow row) throws IOException;

  /** Returns the observation part that an array with {@code header} holds. */
  static ObservationPart toObservationPart(String key, NpyHeader header) {
    return new ObservationPart(
        key,
        header.rowShape().isEmpty() ? List.of(1) : header.rowShape(),
        header.type().toElementType());
  }

  /** Returns the {@link DatasetSchema#action} of an array, which declares no range. */
  static Space toActionSpace(NpyHeader header) {
    return header.type().isFloat()
        ? new Space.Array(header.rowShape())
        : new Space.Integers(header.rowShape(), ElementType.INT32);
  }
}
