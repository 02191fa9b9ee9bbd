package dev.freshet.recordings;

import dev.freshet.recordings.file.ChunkWriter;
import dev.freshet.recordings.file.StepField;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.ValueValidator;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.chunk.Column;
import java.io.Flushable;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Writes episodes to a recording file without a broker. The steps have no policy version, so they
 * are never stale.
 */
public final class StepRecorder implements Flushable {
  private static final ValueValidator REWARD_VALIDATOR =
      new ValueValidator(Column.REWARD.name(), new Space.Array(List.of()));
  private final OutputStream out;
  private final RecordingFormat format;
  private final Spaces spaces;
  private final Set<StepField> fields = StepField.getRequiredFields();
  private final ValueValidator observationValidator;
  private final ValueValidator actionValidator;
  private final ChunkBuilder builder;

  /**
   * Created on the first write, when it is known whether a CSV or Parquet file needs mask columns.
   */
  private @Nullable ChunkWriter writer;

  /**
   * Creates a recorder. A failed write throws {@link UncheckedIOException}.
   *
   * @param out the destination, which the recorder does not close
   * @param format the file format
   * @param spaces the observation and action spaces of the steps
   * @param hasInterventions whether a CSV or Parquet file needs the {@code intervention} column
   */
  public StepRecorder(
      OutputStream out, RecordingFormat format, Spaces spaces, boolean hasInterventions) {
    this.out = out;
    this.format = format;
    this.spaces = spaces;
    observationValidator = ValueValidator.forObservations(spaces);
    actionValidator = ValueValidator.forActions(spaces);
    if (hasInterventions) {
      fields.add(StepField.INTERVENTION);
    }

    builder =
        new ChunkBuilder(
            new Chunk.Origin(FileRecording.RECORDING_ACTOR, FileRecording.RECORDING_ACTOR, "1"),
            spaces,
            ChunkBuilder.DEFAULT_STEPS,
            this::writeChunk);
  }

  /** Appends {@code step}; throws {@link InputException} if the learner would reject it. */
  public void addStep(ChunkBuilder.Step step) {
    observationValidator.validateValue(step.observation());
    observationValidator.validateValue(step.nextObservation());
    actionValidator.validateValue(step.action());
    REWARD_VALIDATOR.validateValue(new float[] {(float) step.reward()});
    if ((step.allowed() != null || step.nextAllowed() != null)
        && !fields.contains(StepField.ALLOWED)) {
      if (writer != null && (format == RecordingFormat.CSV || format == RecordingFormat.PARQUET)) {
        throw new InputException(
            "a step has an action mask, but the file's columns were chosen without one; record to a .jsonl or .avro file");
      }
      fields.addAll(Set.of(StepField.ALLOWED, StepField.NEXT_ALLOWED));
    }
    builder.addStep(step, OptionalLong.empty());
  }

  private ChunkWriter getOrCreateWriter() throws IOException {
    if (writer == null) {
      writer = ChunkWriter.create(out, format, spaces, () -> fields);
    }
    return writer;
  }

  private void writeChunk(Chunk chunk) {
    try {
      getOrCreateWriter()
          .write(chunk.withOrigin(chunk.origin(), Optional.of(String.valueOf(chunk.episode()))));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Writes the buffered steps. This completes a Parquet file, so no step may follow. */
  @Override
  public void flush() throws IOException {
    builder.flush();
    getOrCreateWriter().flush();
  }
}
