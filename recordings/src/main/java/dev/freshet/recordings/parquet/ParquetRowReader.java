package dev.freshet.recordings.parquet;

import dev.freshet.recordings.dataset.Dataset;
import dev.freshet.recordings.dataset.DatasetRow;
import dev.freshet.recordings.dataset.DatasetSchema;
import dev.freshet.recordings.file.StepField;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.StepSource;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/** Reads the rows of a Parquet dataset's files in turn. */
final class ParquetRowReader implements Dataset.RowReader {
  private final Iterator<Path> paths;
  private final ParquetLayout layout;
  private final DatasetRow row;
  private final boolean numbersEpisodes;

  /** Each copies one column of the open file to {@link #row}. The episode's is first. */
  private final List<Runnable> copiers = new ArrayList<>();

  private @Nullable ParquetFile file;
  private long rowIndex;
  private long episodeCount;

  ParquetRowReader(List<Path> paths, ParquetLayout layout, DatasetRow row) {
    this.paths = paths.iterator();
    this.layout = layout;
    this.row = row;
    numbersEpisodes = layout.findScalarColumn(StepField.EPISODE).isEmpty();
  }

  @Override
  public boolean readNextRow() throws IOException {
    try {
      while (file == null || !file.readNextRow()) {
        close();
        if (!paths.hasNext()) {
          return false;
        }
        openFile(paths.next());
      }
    } catch (InputException e) {
      throw createError(rowIndex == 0 ? "" : "after " + describeRow(rowIndex - 1), e);
    }
    if (numbersEpisodes && (episodeCount == 0 || row.terminated || row.truncated)) {
      row.episode = String.valueOf(episodeCount++);
    }
    row.source = StepSource.POLICY;
    int index = 0;
    try {
      for (; index < copiers.size(); index++) {
        copiers.get(index).run();
      }
    } catch (InputException e) {
      boolean isEpisodeUnknown = index == 0 && !numbersEpisodes;
      throw createError(isEpisodeUnknown ? "row " + rowIndex + ": " : describeRow(rowIndex), e);
    }
    rowIndex++;
    return true;
  }

  private String describeRow(long index) {
    return "episode " + InputException.quote(row.episode) + ", row " + index + ": ";
  }

  private InputException createError(String position, InputException cause) {
    return new InputException(row.file + ": " + position + cause.getMessage(), cause);
  }

  private void openFile(Path path) throws IOException {
    row.file = path.toString();
    rowIndex = 0;
    copiers.clear();
    ParquetFile opened = new ParquetFile(path);
    file = opened;
    if (opened.getRowCount() == 0) {
      close();
      return;
    }
    layout.validateNoOtherFields(opened);
    for (StepField field : StepField.values()) {
      layout
          .findScalarColumn(field)
          .ifPresent(name -> copiers.add(createScalarCopier(field, opened.selectColumn(name))));
    }
    if (layout
        .findScalarColumn(StepField.TERMINATED)
        .filter(DatasetSchema::isDoneFlag)
        .isPresent()) {
      copiers.add(() -> row.terminated &= !row.truncated);
    }
    for (int i = 0; i < row.parts.size(); i++) {
      String key = row.parts.get(i).key();
      addArrayCopiers(opened, layout.getArrays(StepField.OBS).get(key), row.observation[i], 0);
      addArrayCopiers(
          opened, layout.getArrays(StepField.NEXT_OBS).get(key), row.nextObservation[i], 0);
    }
    int offset = 0;
    for (ParquetLayout.ArrayColumns array : layout.getArrays(StepField.ACTION).values()) {
      addArrayCopiers(opened, array, row.action, offset);
      offset += array.part().getElementCount();
    }
  }

  private void addArrayCopiers(
      ParquetFile source, ParquetLayout.@Nullable ArrayColumns array, float[] target, int start) {
    if (array == null) {
      return;
    }
    int end = start;
    for (ParquetLayout.Segment segment : array.segments()) {
      ParquetCell cell = source.selectColumn(segment.column());
      int offset = end;
      copiers.add(() -> cell.readFloats(target, offset, segment.elementCount()));
      end += segment.elementCount();
    }
  }

  private Runnable createScalarCopier(StepField field, ParquetCell cell) {
    return switch (field) {
      case EPISODE -> () -> row.episode = cell.readText();
      case REWARD -> () -> row.reward = cell.readDouble();
      case TERMINATED -> () -> row.terminated = cell.readBoolean();
      case TRUNCATED -> () -> row.truncated = cell.readBoolean();
      case VERSION ->
          () ->
              row.version =
                  cell.isAbsent() ? OptionalLong.empty() : OptionalLong.of(cell.readLong());
      case LOG_PROB -> () -> row.logProb = cell.isAbsent() ? Float.NaN : (float) cell.readDouble();
      case INTERVENTION -> () -> copySource(cell, StepSource.INTERVENTION);
      case DEMONSTRATION -> () -> copySource(cell, StepSource.DEMONSTRATION);
      case ALLOWED -> () -> row.allowed = cell.isAbsent() ? null : cell.readIntegers();
      case NEXT_ALLOWED -> () -> row.nextAllowed = cell.isAbsent() ? null : cell.readIntegers();
      case OBS, ACTION, NEXT_OBS -> throw new IllegalArgumentException(field + " is an array");
    };
  }

  private void copySource(ParquetCell flag, StepSource source) {
    if (!flag.isAbsent() && flag.readBoolean()) {
      row.source = source;
    }
  }

  @Override
  public void close() throws IOException {
    if (file != null) {
      file.close();
      file = null;
    }
  }
}
