package dev.freshet.jobs.checkpoint;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.learning.LearnerInput;
import dev.freshet.learning.admission.AdmissionResult;
import dev.freshet.recordings.playback.JournalTail;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.EntryKind;
import dev.freshet.schemas.wire.JournalEntry;
import dev.freshet.schemas.wire.JournalOpening;
import dev.freshet.schemas.wire.JournalPage;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Records the order of the learner's inputs in the journal topic. The attempt id and the page count
 * are checkpointed; they tell a reader at which page the next execution attempt diverged from this
 * one.
 */
public final class JournalWriter implements Saveable {
  /** Persisted in checkpoints; do not change. */
  private static final String SECTION = "journal";

  /** Persisted in checkpoints; do not change. It outlives a trimmed first page of the attempt. */
  private static final String CONFIG_SECTION = "journal_config";

  private static final int MAX_PAGE_ENTRIES = 256;

  private final String attemptId = UUID.randomUUID().toString();
  private final Consumer<byte[]> output;
  private final List<JournalEntry> entries = new ArrayList<>();
  private JournalTail.@Nullable Position parent;
  private long pageCount;
  private String attemptConfigYaml = "";

  public JournalWriter(Consumer<byte[]> output) {
    this.output = output;
  }

  /**
   * Writes the first page of this execution attempt. Call after any restore and before the first
   * input.
   */
  public void startAttempt(String configYaml, long updateCount) {
    attemptConfigYaml = configYaml;
    writePage(
        parent == null
            ? new JournalOpening(null, 0L, updateCount, configYaml)
            : new JournalOpening(parent.attemptId(), parent.pageCount(), updateCount, configYaml));
  }

  /**
   * Appends {@code input}, which the learner processed after {@code updateCount} update attempts.
   */
  public void recordInput(
      LearnerInput input, Optional<AdmissionResult> admissionResult, long updateCount) {
    switch (input) {
      case LearnerInput.ChunkInput chunkInput ->
          addEntry(EntryKind.valueOf(admissionResult.orElseThrow().name()), chunkInput.position());
      case LearnerInput.UnroutableRecord unroutable ->
          addEntry(EntryKind.STRAY, unroutable.position());
      case LearnerInput.OffsetGap gap -> addEntry(EntryKind.GAP, gap.next());
      case LearnerInput.CommandInput commandInput -> {
        entries.add(
            new JournalEntry(
                EntryKind.COMMAND,
                0,
                updateCount,
                ByteBuffer.wrap(AvroCodec.COMMAND.encode(commandInput.command()))));
        flush();
      }
      default -> {}
    }
  }

  private void addEntry(EntryKind kind, LearnerInput.Position position) {
    entries.add(
        new JournalEntry(kind, position.partition(), position.offset(), ByteBuffer.allocate(0)));
    if (entries.size() == MAX_PAGE_ENTRIES) {
      flush();
    }
  }

  /**
   * Writes the buffered entries as a page. Call before a checkpoint barrier, so that the checkpoint
   * completes only after Kafka has acknowledged the page.
   */
  public void flush() {
    if (!entries.isEmpty()) {
      writePage(null);
    }
  }

  private void writePage(@Nullable JournalOpening opening) {
    output.accept(
        AvroCodec.JOURNAL_PAGE.encode(new JournalPage(attemptId, pageCount++, opening, entries)));
    entries.clear();
  }

  @Override
  public void saveState(Snapshot snapshot) {
    writePosition(snapshot, new JournalTail.Position(attemptId, pageCount));
    byte[] config = attemptConfigYaml.getBytes(UTF_8);
    snapshot.writeSection(CONFIG_SECTION, 1, state -> Snapshot.writeBytes(state, config));
  }

  /** Reads the config of the attempt that took {@code snapshot}; the first release stored none. */
  public static Optional<String> readConfig(Snapshot snapshot) {
    List<String> result = new ArrayList<>();
    if (snapshot.sections().containsKey(CONFIG_SECTION)) {
      snapshot.readSection(
          CONFIG_SECTION, 1, state -> result.add(new String(Snapshot.readBytes(state), UTF_8)));
    }
    return result.stream().findFirst();
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    parent = readPosition(snapshot);
  }

  /** Stores the journal position to which the state in {@code snapshot} corresponds. */
  public static void writePosition(Snapshot snapshot, JournalTail.Position position) {
    snapshot.writeSection(
        SECTION,
        1,
        state -> {
          state.writeUTF(position.attemptId());
          state.writeLong(position.pageCount());
        });
  }

  /** Reads the position that {@link #writePosition} stored. */
  public static JournalTail.Position readPosition(Snapshot snapshot) {
    List<JournalTail.Position> result = new ArrayList<>();
    snapshot.readSection(
        SECTION,
        1,
        state -> result.add(new JournalTail.Position(state.readUTF(), state.readLong())));
    return result.getFirst();
  }
}
