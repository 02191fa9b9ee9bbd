package dev.freshet.recordings.transfer;

import dev.freshet.recordings.PurgeFilter;
import dev.freshet.recordings.Recording;
import dev.freshet.recordings.RecordingFormat;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.recordings.file.ChunkWriter;
import dev.freshet.recordings.file.StepField;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkValidator;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.chunk.SequenceTracker;
import dev.freshet.schemas.util.LruMap;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Iterator;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Exports one policy's valid steps from a recording, deduplicated, with stale steps and without
 * purged ones.
 */
public final class RecordingExporter {
  private final Recording recording;
  private final String policy;
  private final Spaces spaces;
  private final ChunkValidator validator;

  private final Map<String, SequenceTracker> sessions = new LruMap<>(SequenceTracker.MAX_SESSIONS);

  private long exportedSteps;
  private long duplicate;
  private long invalid;
  private long undecodable;

  /** The counts of exported, duplicate, invalid and purged steps, and of undecodable records. */
  public record Result(long steps, long duplicate, long invalid, long undecodable, long purged) {
    /** Returns a clause that reports the purged steps, or "" if there are none. */
    public String describePurgedSteps() {
      return purged == 0 ? "" : String.format(Locale.ROOT, "; omitted %,d purged steps", purged);
    }
  }

  private RecordingExporter(Recording recording, String policy, Spaces spaces) {
    this.recording = recording;
    this.policy = policy;
    this.spaces = spaces;
    validator = new ChunkValidator(spaces);
  }

  /**
   * Writes the steps to {@code out} without closing it. {@code progress} receives the cumulative
   * step count.
   */
  public static Result exportSteps(
      Recording recording,
      String policy,
      Spaces spaces,
      RecordingFormat format,
      OutputStream out,
      LongConsumer progress)
      throws IOException {
    RecordingExporter exporter = new RecordingExporter(recording, policy, spaces);
    return exporter.exportSteps(
        ChunkWriter.create(out, format, spaces, exporter::findPresentFields), progress);
  }

  /** Writes the steps to {@code writer}, and flushes it. */
  public static Result exportSteps(
      Recording recording, String policy, Spaces spaces, ChunkWriter writer, LongConsumer progress)
      throws IOException {
    return new RecordingExporter(recording, policy, spaces).exportSteps(writer, progress);
  }

  /** Passes the chunks that {@link #exportSteps} would write to {@code handler}. */
  public static Result readSteps(
      Recording recording, String policy, Spaces spaces, Consumer<Chunk> handler) {
    try {
      return new RecordingExporter(recording, policy, spaces)
          .forEachChunk((chunk, key) -> handler.accept(chunk));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private interface ChunkHandler {
    void handleChunk(Chunk chunk, String key) throws IOException;
  }

  private Result exportSteps(ChunkWriter writer, LongConsumer progress) throws IOException {
    EpisodeIdAssigner episodeIds = new EpisodeIdAssigner();
    Result result =
        forEachChunk((chunk, key) -> {
          writer.write(episodeIds.assignId(chunk, key));
          progress.accept(exportedSteps);
        });
    writer.flush();
    return result;
  }

  private Result forEachChunk(ChunkHandler handler) throws IOException {
    PurgeFilter purges = new PurgeFilter(recording.readPurgeRules(policy));
    try (Stream<StoredRecord> records = recording.open()) {
      for (Iterator<StoredRecord> iterator = records.iterator(); iterator.hasNext(); ) {
        StoredRecord record = iterator.next();
        Chunk chunk = record.decodeChunk().orElse(null);
        if (chunk == null) {
          undecodable++;
        } else if (chunk.origin().policy().equals(policy) && !purges.omitsChunk(chunk, record)) {
          SequenceTracker tracker =
              sessions.computeIfAbsent(chunk.origin().session(), any -> new SequenceTracker(0));
          boolean isValid = validator.isValid(chunk);
          Chunk newSteps = isValid ? tracker.trimReceivedSteps(chunk) : chunk;
          duplicate += chunk.steps() - newSteps.steps();
          switch (tracker.classifyChunk(newSteps, isValid)) {
            case NEW -> {
              exportedSteps += newSteps.steps();
              handler.handleChunk(newSteps, record.key());
            }
            case DUPLICATE -> duplicate += chunk.steps();
            case INVALID -> invalid += chunk.steps();
          }
        }
      }
    }
    return new Result(exportedSteps, duplicate, invalid, undecodable, purges.getPurgedSteps());
  }

  /**
   * Scans for the CSV or Parquet columns: an optional field is included only if some step has a
   * value for it.
   */
  private Set<StepField> findPresentFields() {
    Set<StepField> fields = StepField.getRequiredFields();
    try (Stream<StoredRecord> records = recording.open()) {
      records
          .takeWhile(any -> fields.size() < StepField.values().length)
          .flatMap(record -> record.decodeChunk().stream())
          .filter(chunk -> chunk.origin().policy().equals(policy))
          .forEach(chunk -> {
            chunk.version().ifPresent(any -> fields.add(StepField.VERSION));
            if (chunk.columns().containsKey(Column.LOG_PROB)) {
              fields.add(StepField.LOG_PROB);
            }
            StepField.fromSource(chunk.getSource()).ifPresent(fields::add);
            ActionMask.findAllowedActions(chunk, 0, spaces.action())
                .ifPresent(any -> fields.add(StepField.ALLOWED));
            IntStream.of(0, chunk.steps() - 1)
                .forEach(step ->
                    ActionMask.findNextAllowedActions(chunk, step, spaces.action())
                        .ifPresent(any -> fields.add(StepField.NEXT_ALLOWED)));
          });
    }
    return fields;
  }
}
