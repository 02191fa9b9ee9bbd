package dev.freshet.recordings.parquet;

import static dev.hardwood.metadata.RepetitionType.OPTIONAL;
import static dev.hardwood.metadata.RepetitionType.REQUIRED;

import dev.freshet.recordings.file.ChunkWriter;
import dev.freshet.recordings.file.StepField;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.hardwood.metadata.LogicalType;
import dev.hardwood.metadata.PhysicalType;
import dev.hardwood.schema.FileSchema;
import dev.hardwood.writer.ParquetFileWriter;
import dev.hardwood.writer.StructBuilder;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * Writes one step per row, with the column names of a text recording. An array is a flat list, and
 * named parts are a struct. {@link #flush} writes the footer, so no chunk may follow it.
 */
public final class ParquetChunkWriter implements ChunkWriter {
  private final OutputStream out;
  private final Spaces spaces;
  private final List<StepField> fields;
  private final ParquetFileWriter writer;

  /** Creates a writer of the columns {@code fields}. */
  public ParquetChunkWriter(OutputStream out, Spaces spaces, Set<StepField> fields)
      throws IOException {
    this.out = out;
    this.spaces = spaces;
    this.fields = fields.stream().sorted().toList();
    FileSchema schema =
        FileSchema.builder("steps", root -> this.fields.forEach(field -> declareField(root, field)))
            .build();
    writer = ParquetWriters.createWriter(ParquetWriters.wrapStream(out), schema);
    writer.keyValueMetadata(SpacesJson.METADATA_KEY, SpacesJson.formatSpaces(spaces));
  }

  private void declareField(FileSchema.StructBuilder root, StepField field) {
    String name = field.getKey();
    switch (field) {
      case EPISODE -> root.primitive(name, LogicalType.string(), REQUIRED);
      case OBS, NEXT_OBS -> declareSpace(root, name, spaces.observation());
      case ACTION -> declareSpace(root, name, spaces.action());
      case REWARD -> root.primitive(name, PhysicalType.FLOAT, REQUIRED);
      case TERMINATED, TRUNCATED, INTERVENTION, DEMONSTRATION ->
          root.primitive(name, PhysicalType.BOOLEAN, REQUIRED);
      case VERSION -> root.primitive(name, PhysicalType.INT64, OPTIONAL);
      case LOG_PROB -> root.primitive(name, PhysicalType.FLOAT, OPTIONAL);
      case ALLOWED, NEXT_ALLOWED ->
          root.list(name, OPTIONAL, element -> element.primitive(PhysicalType.INT32, REQUIRED));
    }
  }

  private static void declareSpace(FileSchema.StructBuilder parent, String name, Space space) {
    switch (space) {
      case Space.Parts tree ->
          parent.struct(
              name,
              REQUIRED,
              struct -> tree.parts().forEach((key, part) -> declareSpace(struct, key, part)));
      case Space.Simple leaf -> {
        Column column = leaf.column(name);
        ParquetWriters.declareArray(parent, name, column.type(), !column.shape().isEmpty());
      }
    }
  }

  @Override
  public void write(Chunk chunk) throws IOException {
    for (int index = 0; index < chunk.steps(); index++) {
      int step = index;
      writer
          .rowWriter()
          .writeRow(row -> fields.forEach(field -> setField(row, field, chunk, step)));
    }
  }

  private void setField(StructBuilder row, StepField field, Chunk chunk, int step) {
    String name = field.getKey();
    boolean isLastStep = step == chunk.steps() - 1;
    switch (field) {
      case EPISODE -> row.setString(name, chunk.label().orElseThrow());
      case OBS -> setSpace(row, name, spaces.observation(), Column.OBSERVATION, chunk, step);
      case NEXT_OBS ->
          setSpace(row, name, spaces.observation(), Column.OBSERVATION, chunk, step + 1);
      case ACTION -> setSpace(row, name, spaces.action(), Column.ACTION, chunk, step);
      case REWARD -> row.setFloat(name, readRow(chunk, Column.REWARD, step)[0]);
      case TERMINATED -> row.setBoolean(name, isLastStep && chunk.ending().terminated());
      case TRUNCATED -> row.setBoolean(name, isLastStep && chunk.ending().truncated());
      case VERSION -> chunk.version().ifPresent(version -> row.setLong(name, version));
      case LOG_PROB -> {
        if (chunk.columns().containsKey(Column.LOG_PROB)) {
          row.setFloat(name, readRow(chunk, Column.LOG_PROB, step)[0]);
        }
      }
      case INTERVENTION, DEMONSTRATION ->
          row.setBoolean(name, StepField.fromSource(chunk.getSource()).equals(Optional.of(field)));
      case ALLOWED ->
          ActionMask.findAllowedActions(chunk, step, spaces.action())
              .ifPresent(actions -> row.setList(name, list -> list.addInts(actions)));
      case NEXT_ALLOWED ->
          ActionMask.findNextAllowedActions(chunk, step, spaces.action())
              .ifPresent(actions -> row.setList(name, list -> list.addInts(actions)));
    }
  }

  private static void setSpace(
      StructBuilder parent, String name, Space space, String columnName, Chunk chunk, int index) {
    switch (space) {
      case Space.Parts tree ->
          parent.setStruct(
              name,
              struct ->
                  tree.parts()
                      .forEach((key, part) ->
                          setSpace(struct, key, part, columnName + "/" + key, chunk, index)));
      case Space.Simple leaf -> {
        Column column = leaf.column(columnName);
        ParquetWriters.setArray(
            parent, name, column.type(), !column.shape().isEmpty(), readRow(chunk, column, index));
      }
    }
  }

  private static float[] readRow(Chunk chunk, Column column, int index) {
    return ParquetWriters.readRow(chunk, List.of(column), index);
  }

  @Override
  public void flush() throws IOException {
    writer.close();
    out.flush();
  }
}
