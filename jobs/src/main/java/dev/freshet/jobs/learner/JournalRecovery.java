package dev.freshet.jobs.learner;

import dev.freshet.jobs.checkpoint.JournalWriter;
import dev.freshet.jobs.routing.RoutedRecordCodec;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.recordings.playback.JournalTail;
import dev.freshet.recordings.playback.SourceRecord;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkValidator;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.flink.runtime.execution.CancelTaskException;
import org.jspecify.annotations.Nullable;

/**
 * Recomputes the state of a lost checkpoint from an earlier one, or from no state. Reading the
 * topics again would interleave partitions and commands differently, so this applies the inputs in
 * journal order, each under the config of its time.
 */
final class JournalRecovery implements AutoCloseable {
  private final LearnerConfig jobConfig;
  private final LearnerRunner.SubtaskContext context;
  private @Nullable Learner learner;

  JournalRecovery(LearnerConfig jobConfig, LearnerRunner.SubtaskContext context) {
    this.jobConfig = jobConfig;
    this.context = context;
  }

  /**
   * Returns the state at the end of the job's journal tail, or {@code restored} if there is none
   * after it. The result's pages can be read until this is closed.
   */
  Snapshot recoverSnapshot(Snapshot restored) throws IOException {
    JournalTail tail = context.operatorConfig().journalTail();
    if (tail == null || !tail.journal().policy().equals(jobConfig.general().policy())) {
      return restored;
    }
    boolean isRestored = !restored.sections().isEmpty();
    Optional<JournalTail.Inputs> inputs =
        tail.openAfter(
            isRestored ? Optional.of(JournalWriter.readPosition(restored)) : Optional.empty(),
            JournalWriter.readConfig(restored));
    if (inputs.isEmpty()) {
      // The job has restarted from a checkpoint that it took after the recovery.
      return restored;
    }
    Learner recovered;
    try (Stream<SourceRecord> records = inputs.get().records()) {
      recovered =
          applyRecords(replaceLearner(inputs.get().configYaml(), restored), records.iterator());
    }
    Snapshot snapshot = recovered.snapshotState();
    for (Saveable queue :
        List.of(
            new PendingRecordQueue(LearnerRunner.INPUT_BUFFER_SECTION), new PendingCommands())) {
      if (isRestored) {
        queue.restoreState(restored);
      }
      queue.saveState(snapshot);
    }
    new RecoveredOffsets(recovered.getNextOffsets()).saveState(snapshot);
    JournalWriter.writePosition(snapshot, inputs.get().end());
    return snapshot;
  }

  private Learner applyRecords(Learner initial, Iterator<SourceRecord> records) throws IOException {
    Learner current = initial;
    ChunkValidator validator = current.getConfig().createValidator();
    while (records.hasNext()) {
      LearnerInput input = decodeInput(records.next(), validator);
      while (!current.isReadyFor(input)) {
        if (Thread.currentThread().isInterrupted()) {
          throw new CancelTaskException();
        }
        current.runUpdate();
      }
      if (input instanceof LearnerInput.ScheduledInput scheduled
          && scheduled.input() instanceof LearnerInput.ConfigChange change) {
        // Applied as an input, the config would take precedence over the job's after a restore.
        current = replaceLearner(change.yaml(), current.snapshotState());
        validator = current.getConfig().createValidator();
      } else {
        current.processInput(input);
      }
    }
    return current;
  }

  /** Creates a learner from {@code state}, which may be empty, and closes the previous one. */
  private Learner replaceLearner(String configYaml, Snapshot state) throws IOException {
    LearnerConfig config =
        context
            .operatorConfig()
            .extractTorchScriptModule(
                LearnerConfig.parseStored(configYaml, "device=" + jobConfig.general().device()),
                context.tempDirectory());
    try (Learner previous = learner) {
      learner = new Learner(config, context.tempDirectory(), episode -> {}, response -> {});
      if (state.sections().isEmpty()) {
        context.operatorConfig().findInitialPolicy(config).ifPresent(learner::initializeFrom);
      } else {
        learner.restoreState(state);
      }
      return learner;
    }
  }

  private LearnerInput decodeInput(SourceRecord record, ChunkValidator validator) {
    if (record.isScheduledInput()) {
      return RoutedRecordCodec.toInput(AvroCodec.ROUTED.decode(record.bytes()));
    }
    LearnerInput.Position position = new LearnerInput.Position(record.partition(), record.offset());
    Chunk chunk;
    try {
      chunk = Chunk.decode(record.bytes());
    } catch (InputException e) {
      return new LearnerInput.UnroutableRecord(position, /* decodable= */ false);
    }
    return chunk.origin().policy().equals(jobConfig.general().getSourcePolicy())
        ? new LearnerInput.ChunkInput(position, chunk, validator.isValid(chunk), record.freshness())
        : new LearnerInput.UnroutableRecord(position, /* decodable= */ true);
  }

  @Override
  public void close() {
    if (learner != null) {
      learner.close();
    }
  }
}
