package dev.freshet.jobs.learner;

import dev.freshet.connectors.sink.OutputRecord;
import dev.freshet.jobs.checkpoint.CheckpointCommitter;
import dev.freshet.jobs.checkpoint.JournalWriter;
import dev.freshet.jobs.checkpoint.SavedModelWriter;
import dev.freshet.jobs.flowcontrol.CreditIssuer;
import dev.freshet.jobs.reporting.EvaluationPublisher;
import dev.freshet.jobs.reporting.ProgressReporter;
import dev.freshet.jobs.reporting.WeightsPublisher;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.learning.admission.AdmissionResult;
import dev.freshet.learning.control.ConfigOverrides;
import dev.freshet.schemas.chunk.SequenceTracker;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Answer;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.Episode;
import dev.freshet.schemas.wire.Mode;
import dev.freshet.schemas.wire.Outcome;
import dev.freshet.schemas.wire.Verb;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.util.clock.Clock;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs one learner in short steps, each of which processes one input or runs one update, and
 * connects it to the time-dependent components that publish weights, credits and reports. In
 * offline training, commands are part of the recorded input, so an update runs only when the next
 * input requires it.
 */
final class LearnerRunner implements RoundRobinScheduler.Task, AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(LearnerRunner.class);

  /** Persisted in checkpoints; do not change. */
  static final String INPUT_BUFFER_SECTION = "inbox";

  /**
   * How long backpressure may delay commands and checkpoints, per buffered record, while the input
   * buffer is not full. Flink delivers another record after each delay, so the delay grows until
   * the buffer stops growing.
   */
  private static final long BACKPRESSURE_SLICE_NANOS = 100_000_000;

  private static final int MAX_BACKPRESSURE_SLICES = 5;

  /** The most records that a policy buffers as references, each of which takes about 70 bytes. */
  private static final int MAX_REFERENCED_RECORDS = 250_000;

  /** The number of recent responses to resend after a restore, in case the failure lost them. */
  private static final int MAX_RESENT_RESPONSES = 64;

  /** Flink's checkpoint ids start at 1. */
  private static final long RESTORED_CHECKPOINT_ID = 0;

  private final boolean isRestored;
  private final boolean live;
  private final boolean readsTopic;
  private final boolean isOnlyPolicy;
  private final String transitionsTopic;
  private final Learner learner;
  private final @Nullable ChunkReferences references;
  private final PendingRecordQueue inputBuffer;
  private final PendingCommands pendingCommands = new PendingCommands();
  private final RecoveredOffsets recoveredOffsets = new RecoveredOffsets(List.of());
  private final JournalWriter journal;
  private final PurgeRecorder purgeRecorder;
  private final CheckpointCommitter committer;
  private final WeightsPublisher publisher;
  private final EvaluationPublisher evaluationPublisher;
  private final CreditIssuer creditIssuer;
  private final ProgressReporter reporter;
  private final Clock clock;
  private final Consumer<OutputRecord> output;
  private final List<Episode> completedEpisodes = new ArrayList<>();
  private final List<Answer> pendingResponses = new ArrayList<>();
  private boolean evictionLogged;
  private long lastStepNanos;
  private long batchSampledNanos;

  /** The configuration and services that all runners of a subtask share. */
  record SubtaskContext(
      LearnerOperatorConfig operatorConfig,
      Path tempDirectory,
      int processorCount,
      MetricGroup metrics,
      Clock clock,
      Consumer<OutputRecord> output) {}

  /**
   * Creates a learner, restores it unless {@code restoredSnapshot} is empty, and publishes its
   * weights.
   */
  LearnerRunner(LearnerConfig jobConfig, Snapshot restoredSnapshot, SubtaskContext context)
      throws IOException {
    isRestored = !restoredSnapshot.sections().isEmpty();
    LearnerConfig config =
        (isRestored ? ConfigOverrides.inheritStoredValues(jobConfig, restoredSnapshot) : jobConfig)
            .resolveThreadCount(context.processorCount());
    LearnerOperatorConfig operatorConfig = context.operatorConfig();
    output = context.output();
    clock = context.clock();
    lastStepNanos = clock.relativeTimeNanos();
    isOnlyPolicy = operatorConfig.configYamls().size() == 1;
    String policy = config.general().policy();
    live = !operatorConfig.offline();
    readsTopic = operatorConfig.readsTopic();
    transitionsTopic =
        operatorConfig.isInHostJob()
            ? LearnerOperatorConfig.STREAM_NAME
            : operatorConfig.requireOwnership().topics().transitions();
    references =
        readsTopic
            ? new ChunkReferences(
                operatorConfig.requireOwnership().topics(), operatorConfig.acceptDataLoss())
            : null;
    inputBuffer =
        references == null
            ? new PendingRecordQueue(INPUT_BUFFER_SECTION)
            : new PendingRecordQueue(INPUT_BUFFER_SECTION, references::resolveReference);
    journal =
        new JournalWriter(page ->
            context
                .output()
                .accept(new OutputRecord(OutputRecord.Destination.JOURNAL, policy, page)));
    LearnerConfig localConfig =
        operatorConfig.extractTorchScriptModule(config, context.tempDirectory());
    learner =
        new Learner(
            localConfig, context.tempDirectory(), completedEpisodes::add, pendingResponses::add);
    purgeRecorder = new PurgeRecorder(learner, this::applyInput, output);
    committer =
        new CheckpointCommitter(
            Optional.ofNullable(operatorConfig.savesDirectory())
                .map(
                    directory -> new SavedModelWriter(directory, policy, learner::completePolicy)));
    try {
      if (isRestored) {
        learner.restoreState(restoredSnapshot);
        getStateComponents().forEach(component -> component.restoreState(restoredSnapshot));
        committer.prepareCommit(RESTORED_CHECKPOINT_ID, learner);
      } else {
        operatorConfig.findInitialPolicy(config).ifPresent(learner::initializeFrom);
      }
      if (readsTopic) {
        journal.startAttempt(config.yaml(), learner.getUpdateAttempts());
        // START resumes a stopped run when the job is resubmitted. Its id is the job id, so after a
        // restart of the same job it is a duplicate and has no effect.
        applyInput(
            new LearnerInput.CommandInput(
                new Command(
                    policy, operatorConfig.requireOwnership().jobId(), Verb.START, "", List.of())));
        purgeRecorder.applyEarlierRules(
            operatorConfig.purgeRules().getOrDefault(policy, List.of()));
        pendingResponses.clear();
      }
      creditIssuer = new CreditIssuer(learner, clock.relativeTimeNanos());
      publisher = new WeightsPublisher(learner, live, clock, output);
      evaluationPublisher = new EvaluationPublisher(policy, learner.getEvaluations(), output);
      evaluationPublisher.publishChanges();
      // Actors need weights before they can produce any input.
      publisher.publishWeights(clock.relativeTimeNanos());
      reporter =
          new ProgressReporter(
              learner, publisher, committer, live, context.metrics(), clock, output);
      List<Answer> previousResponses = learner.getCommandResponses();
      reporter.sendResponses(
          previousResponses.subList(
              Math.max(0, previousResponses.size() - MAX_RESENT_RESPONSES),
              previousResponses.size()));
    } catch (RuntimeException e) {
      learner.close();
      throw e;
    }
  }

  private List<Saveable> getStateComponents() {
    return List.of(inputBuffer, pendingCommands, recoveredOffsets, journal);
  }

  private Optional<AdmissionResult> applyInput(LearnerInput input) {
    Optional<AdmissionResult> admissionResult = learner.processInput(input);
    if (readsTopic) {
      journal.recordInput(input, admissionResult, learner.getUpdateAttempts());
    }
    return admissionResult;
  }

  String getDevice() {
    return learner.getDevice();
  }

  /** Buffers a routed record of the transitions topic or of a recording. */
  void receiveRecord(byte[] routed) {
    if (live && learner.getMode() == Mode.ENDED) {
      // Otherwise the markers of a policy that ended long before the others would fill its buffer.
      inputBuffer.removeSupersededMarker(routed);
    }
    inputBuffer.addLast(
        inputBuffer.isHalfFull() && canLeaveBacklogInKafka()
            ? ChunkReferences.toReference(routed)
            : routed);
    reporter.setIdle(false);
  }

  /**
   * Returns whether to buffer references instead of applying backpressure, which would make the
   * job's other policies wait for this learner's updates.
   */
  private boolean canLeaveBacklogInKafka() {
    return readsTopic
        && !isOnlyPolicy
        && inputBuffer.size() < MAX_REFERENCED_RECORDS
        && (learner.hasPendingUpdates() || learner.getMode() == Mode.ENDED);
  }

  /** Runs steps before the operator accepts another record, so that a backlog stays in Kafka. */
  void applyBackpressure(RoundRobinScheduler scheduler) {
    if (canLeaveBacklogInKafka()) {
      return;
    }
    if (!hasWork()) {
      // The run has ended. Throttle the input, or the final checkpoint would contain the whole
      // backlog.
      LockSupport.parkNanos(BACKPRESSURE_SLICE_NANOS);
    }
    // Backpressure also delays the records of other policies, so it then requires a large backlog.
    long sliceCount =
        isOnlyPolicy || inputBuffer.isHalfFull()
            ? Math.min(inputBuffer.size(), MAX_BACKPRESSURE_SLICES)
            : 0;
    long deadlineNanos = clock.relativeTimeNanos() + BACKPRESSURE_SLICE_NANOS * sliceCount;
    while (hasWork()
        && !inputBuffer.isEmpty()
        && !canLeaveBacklogInKafka()
        && (inputBuffer.isFull() || clock.relativeTimeNanos() < deadlineNanos)) {
      scheduler.runStep();
    }
  }

  /**
   * Queues {@code commandInput}, which was decoded from {@code routed}. Offline training accepts
   * only evaluation commands, which do not affect the parameters.
   */
  void receiveCommand(byte[] routed, LearnerInput.CommandInput commandInput) {
    Verb verb = commandInput.command().getVerb();
    if (live || verb == Verb.EVALUATE || verb == Verb.EVALUATED) {
      pendingCommands.addCommand(routed, commandInput);
      dispatchReadyCommands(clock.relativeTimeNanos());
    } else {
      Command command = commandInput.command();
      reporter.sendResponses(
          List.of(
              new Answer(
                  command.getPolicy(),
                  command.getId(),
                  Outcome.REFUSED,
                  false,
                  learner.getVersion(),
                  "offline training (freshet replay) accepts no commands, so that it is reproducible")));
    }
  }

  private void dispatchReadyCommands(long nowNanos) {
    pendingCommands.dispatchReadyCommands(
        learner, nowNanos - lastStepNanos, purgeRecorder::applyCommand);
    if (evaluationPublisher.publishChanges()) {
      reporter.requestReport();
    }
    flushResponses();
  }

  @Override
  public boolean hasWork() {
    return live
        ? learner.getMode() != Mode.ENDED && (learner.hasPendingUpdates() || !inputBuffer.isEmpty())
        : !inputBuffer.isEmpty();
  }

  /** Processes the next input or, if the learner is not ready for it, runs one update. */
  @Override
  public long runStep() {
    reporter.setIdle(false);
    long startNanos = clock.relativeTimeNanos();
    long endNanos = startNanos;
    lastStepNanos = startNanos;
    LearnerInput input = inputBuffer.peekInput();
    if (input != null && recoveredOffsets.isRedelivered(input)) {
      inputBuffer.removeFirst();
    } else if (input != null && learner.isReadyFor(input)) {
      processBufferedInput(input, startNanos);
    } else {
      endNanos = runUpdate(startNanos);
    }
    if (live
        && (reporter.isReportRequested()
            || (readsTopic && creditIssuer.requiresFlush(publisher.getPublishedVersion())))) {
      runPeriodicTasks();
    }
    reporter.setIdle(!hasWork());
    return endNanos;
  }

  /** Returns the time at which the update ended. */
  private long runUpdate(long startNanos) {
    learner.runUpdate(() -> batchSampledNanos = clock.relativeTimeNanos());
    long endNanos = clock.relativeTimeNanos();
    reporter.recordUpdate(batchSampledNanos - startNanos, endNanos - batchSampledNanos);
    if (live) {
      creditIssuer.recordUpdate(endNanos - startNanos, endNanos);
    }
    publishWeightsIfDue(endNanos);
    flushResponses();
    return endNanos;
  }

  private void processBufferedInput(LearnerInput input, long startNanos) {
    int recordBytes = inputBuffer.removeFirst();
    Optional<AdmissionResult> admissionResult = applyInput(input);
    completedEpisodes.forEach(reporter::reportEpisode);
    completedEpisodes.clear();
    if (input instanceof LearnerInput.ChunkInput chunkInput) {
      if (readsTopic) {
        creditIssuer.recordChunk(chunkInput.chunk(), startNanos);
      }
      if (admissionResult.orElseThrow() == AdmissionResult.INVALID) {
        reporter.reportViolation(chunkInput, transitionsTopic);
      }
      reporter.recordChunk(
          chunkInput.chunk(), admissionResult.orElseThrow(), recordBytes, startNanos);
    }
    dispatchReadyCommands(startNanos);
  }

  @Override
  public void runPeriodicTasksIfOverdue(long nowNanos) {
    if (reporter.isReportOverdue(nowNanos)) {
      runPeriodicTasks();
    }
  }

  /** Dispatches ready commands, and emits the weights, credit and progress report that are due. */
  void runPeriodicTasks() {
    long nowNanos = clock.relativeTimeNanos();
    dispatchReadyCommands(nowNanos);
    publishWeightsIfDue(nowNanos);
    if (readsTopic) {
      creditIssuer
          .pollCredit(publisher.getPublishedVersion(), nowNanos)
          .ifPresent(credit ->
              output.accept(
                  new OutputRecord(
                      OutputRecord.Destination.CREDITS,
                      credit.getPolicy(),
                      AvroCodec.CREDIT.encode(credit))));
    }
    reporter.reportIfDue(nowNanos);
    if (!evictionLogged && learner.hasReturningSession()) {
      evictionLogged = true;
      LOG.warn(
          "policy {} has more than {} active sessions or unfinished episodes; n-step returns and sequences end wherever one was evicted",
          learner.getConfig().general().policy(),
          SequenceTracker.MAX_SESSIONS);
    }
    if (references != null && inputBuffer.isEmpty()) {
      references.close();
    }
  }

  /** Emits the serving policy unless it has been published, and then a progress report. */
  void publishFinalState() {
    if (publisher.getPublishedVersion() != learner.getServingVersion()) {
      publisher.publishWeights(clock.relativeTimeNanos());
    }
    reporter.sendResponses(List.of());
  }

  private void publishWeightsIfDue(long nowNanos) {
    boolean publishedFinalWeights =
        publisher.publishIfDue(creditIssuer.getMaxUnpublishedVersions(), nowNanos);
    if (publishedFinalWeights) {
      reporter.requestReport();
    }
  }

  private void flushResponses() {
    if (!pendingResponses.isEmpty()) {
      // A command can change the weights or the exploration settings without changing the version.
      long nowNanos = clock.relativeTimeNanos();
      publisher.publishWeights(nowNanos);
      creditIssuer.requestHeartbeat(nowNanos);
      // A non-durable response is sent now and again after the next checkpoint. Holding it requests
      // that checkpoint, which fixes the command's position among the steps.
      pendingResponses.forEach(committer::holdResponse);
      reporter.sendResponses(
          pendingResponses.stream().filter(response -> !response.getDurable()).toList());
      pendingResponses.clear();
    }
  }

  /** Writes the saved models of the restored state. Call only after the ownership check. */
  void commitRestoredState() throws IOException {
    if (isRestored) {
      notifyCheckpointComplete(RESTORED_CHECKPOINT_ID);
    }
  }

  /** Emits the buffered records that a restored job would not emit again. */
  void flushOutput() {
    journal.flush();
    reporter.flushEpisodes();
  }

  Snapshot createSnapshot(long checkpointId) {
    committer.prepareCommit(checkpointId, learner);
    Snapshot snapshot = learner.snapshotState();
    getStateComponents().forEach(component -> component.saveState(snapshot));
    return snapshot;
  }

  void notifyCheckpointComplete(long checkpointId) throws IOException {
    reporter.sendResponses(committer.commitCheckpoint(checkpointId));
  }

  void notifyCheckpointAborted(long checkpointId) {
    committer.abortCommit(checkpointId);
  }

  @Override
  public void close() {
    if (references != null) {
      references.close();
    }
    learner.close();
  }
}
