package dev.freshet.recordings.numpy;

import dev.freshet.recordings.dataset.Dataset;
import dev.freshet.recordings.dataset.DatasetRow;
import dev.freshet.recordings.dataset.DatasetSchema;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.DatasetSettings;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** A {@code .npz} file in D4RL's or imitation's layout. */
public final class NpzDataset implements Dataset {
  private final Path file;
  private final NpzLayout layout;
  private final DatasetSchema schema;

  /** Reads and validates the headers of the arrays that hold steps. */
  public NpzDataset(Path file, DatasetSettings settings) throws IOException {
    this.file = file;
    try (NpzArchive archive = new NpzArchive(file)) {
      layout =
          ImitationLayout.matches(archive) && settings.fields().isEmpty()
              ? new ImitationLayout()
              : new D4rlLayout(archive, settings.fields());
      schema = layout.readSchema(archive);
    } catch (InputException e) {
      throw new InputException(file + ": " + e.getMessage(), e);
    }
  }

  /** Returns whether {@code path} has the name of such a file. */
  public static boolean matches(Path path) {
    return path.toString().toLowerCase(Locale.ROOT).endsWith(".npz");
  }

  @Override
  public DatasetSchema getSchema() {
    return schema;
  }

  @Override
  public RowReader openRows(DatasetRow row) throws IOException {
    return new ArchiveReader(new NpzArchive(file), row);
  }

  private final class ArchiveReader implements RowReader {
    private final NpzArchive archive;
    private final DatasetRow row;
    private NpzLayout.@Nullable RowSource rows;

    ArchiveReader(NpzArchive archive, DatasetRow row) {
      this.archive = archive;
      this.row = row;
    }

    @Override
    public boolean readNextRow() throws IOException {
      try {
        if (rows == null) {
          row.episode = "0";
          rows = layout.openRows(archive, row);
        }
        return rows.readNextRow();
      } catch (InputException e) {
        throw new InputException(file + ": episode " + row.episode + ": " + e.getMessage(), e);
      }
    }

    @Override
    public void close() throws IOException {
      archive.close();
    }
  }
}
