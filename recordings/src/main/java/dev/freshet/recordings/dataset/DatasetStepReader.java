package dev.freshet.recordings.dataset;

import static java.util.Objects.requireNonNull;

import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.dataset.DatasetSchema.Field;
import dev.freshet.recordings.file.EpisodeChunker;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.ValueValidator;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.chunk.SequenceTracker;
import dev.freshet.schemas.util.LruMap;
import java.io.Closeable;
import java.io.IOException;
import java.util.Map;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * Turns a dataset's rows into validated steps. It reads one row ahead, which supplies the next
 * observation and the episode's end where the dataset has none.
 */
final class DatasetStepReader implements Closeable {
  /** A validated row. Its step's arrays belong to one of the two {@link Buffers}. */
  private record PendingStep(
      String file, String episode, long index, ChunkBuilder.Step step, OptionalLong version) {}

  private record Buffers(float[] observation, float[] action, float[] nextObservation) {
    Buffers(Spaces spaces) {
      this(
          new float[spaces.observation().width()],
          new float[spaces.action().width()],
          new float[spaces.observation().width()]);
    }
  }

  private final String datasetName;
  private final ObservationSelection selection;
  private final DatasetRow row;
  private final Dataset.RowReader rows;
  private final boolean hasNextObservations;
  private final boolean allowsInterleaving;
  private final ValueValidator observations;
  private final ValueValidator nextObservations;
  private final ValueValidator actions;
  private final Buffers[] buffers;

  /** The recent episodes that were truncated because another episode's row followed. */
  private final Map<String, Boolean> interruptedEpisodes =
      new LruMap<>(SequenceTracker.MAX_SESSIONS);

  private long rowCount;
  private @Nullable PendingStep current;
  private @Nullable PendingStep next;

  DatasetStepReader(FileRecording recording, Dataset dataset, ObservationSelection selection)
      throws IOException {
    this.selection = selection;
    datasetName = recording.name();
    Spaces spaces = recording.spaces();
    hasNextObservations = dataset.getSchema().hasField(Field.NEXT_OBS);
    allowsInterleaving = hasNextObservations && dataset.getSchema().hasField(Field.END_FLAGS);
    observations = ValueValidator.forObservations(spaces);
    nextObservations = new ValueValidator("next_obs", spaces.observation());
    actions = ValueValidator.forActions(spaces);
    buffers = new Buffers[] {new Buffers(spaces), new Buffers(spaces)};
    row = dataset.createRow(selection.getParts());
    rows = dataset.openRows(row);
  }

  /** Advances to the next step. Returns false after the last one. */
  boolean readNextStep() throws IOException {
    current = rowCount == 0 ? readRow() : next;
    next = current == null ? null : readRow();
    return current != null;
  }

  /** Adds the current step to {@code chunker}. */
  void addStepTo(EpisodeChunker chunker) {
    PendingStep pending = requireNonNull(current);
    try {
      chunker.addStep(pending.episode(), completeStep(pending), pending.version());
    } catch (InputException e) {
      throw createError(pending.file(), pending.episode(), pending.index(), e);
    }
  }

  private ChunkBuilder.Step completeStep(PendingStep pending) {
    ChunkBuilder.Step step = pending.step();
    if (allowsInterleaving || step.terminated() || step.truncated()) {
      return step;
    }
    ChunkBuilder.Step successor =
        next != null && next.episode().equals(pending.episode()) ? next.step() : null;
    if (successor == null) {
      interruptedEpisodes.put(pending.episode(), true);
    }
    return new ChunkBuilder.Step(
        step.observation(),
        step.action(),
        step.logProb(),
        step.reward(),
        successor == null || hasNextObservations ? step.nextObservation() : successor.observation(),
        /* terminated= */ false,
        /* truncated= */ successor == null,
        step.source(),
        step.allowed(),
        successor == null || step.nextAllowed() != null ? step.nextAllowed() : successor.allowed());
  }

  private @Nullable PendingStep readRow() throws IOException {
    if (!rows.readNextRow()) {
      return null;
    }
    long index = rowCount++;
    try {
      return new PendingStep(
          row.file, row.episode, index, copyRow(buffers[(int) (index % 2)]), row.version);
    } catch (InputException e) {
      throw createError(row.file, row.episode, index, e);
    }
  }

  private ChunkBuilder.Step copyRow(Buffers target) {
    validateScalars();
    selection.concatenateParts(row.observation, target.observation());
    observations.validateValue(target.observation());
    if (hasNextObservations) {
      selection.concatenateParts(row.nextObservation, target.nextObservation());
      nextObservations.validateValue(target.nextObservation());
    }
    System.arraycopy(row.action, 0, target.action(), 0, row.action.length);
    actions.validateValue(target.action());
    return new ChunkBuilder.Step(
        target.observation(),
        target.action(),
        row.logProb,
        row.reward,
        hasNextObservations ? target.nextObservation() : target.observation(),
        row.terminated,
        row.truncated,
        row.source,
        row.allowed == null ? null : row.allowed.clone(),
        row.nextAllowed == null ? null : row.nextAllowed.clone());
  }

  private void validateScalars() {
    if (row.episode.isEmpty() || row.episode.length() > Chunk.MAX_NAME_LENGTH) {
      throw new InputException(
          "the episode's name must have from 1 to " + Chunk.MAX_NAME_LENGTH + " characters");
    }
    if (!Float.isFinite((float) row.reward)) {
      throw new InputException("reward is " + row.reward + "; expected a finite number");
    }
    if (Float.isInfinite(row.logProb)) {
      throw new InputException("log_prob is " + row.logProb + "; expected a finite number");
    }
    if (row.version.orElse(0) < 0) {
      throw new InputException("version is " + row.version.getAsLong() + "; expected at least 0");
    }
    if (interruptedEpisodes.containsKey(row.episode)) {
      throw new InputException(
          "the episode's rows are not consecutive; sort the rows by episode, or add next_obs and end flags");
    }
  }

  private InputException createError(
      String file, String episode, long index, InputException cause) {
    return new InputException(
        "%s: episode %s, step %d of the dataset: %s"
            .formatted(
                file.isEmpty() ? datasetName : file,
                InputException.quote(episode),
                index,
                cause.getMessage()),
        cause);
  }

  @Override
  public void close() throws IOException {
    rows.close();
  }
}
