package dev.freshet.learning;

import dev.freshet.learning.admission.ActorSessionState;
import dev.freshet.learning.admission.AdmissionFilter;
import dev.freshet.learning.admission.AdmissionResult;
import dev.freshet.learning.admission.StepCounters;
import dev.freshet.learning.control.CommandHandler;
import dev.freshet.learning.control.ConfigOverrides;
import dev.freshet.learning.control.SavedModel;
import dev.freshet.learning.control.SavedModelRegistry;
import dev.freshet.learning.control.StepPurger;
import dev.freshet.learning.evaluation.EvaluationRegistry;
import dev.freshet.learning.evaluation.EvaluationRegistry.FrozenPolicy;
import dev.freshet.learning.outliers.OutlierLimiter;
import dev.freshet.learning.rollout.RolloutController;
import dev.freshet.learning.stats.EpisodeMetricStats;
import dev.freshet.learning.stats.EpisodeReturnStats;
import dev.freshet.learning.stats.InterventionStats;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.EpisodeInfo;
import dev.freshet.schemas.purge.Provenance;
import dev.freshet.schemas.purge.PurgeRule;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Answer;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.Episode;
import dev.freshet.schemas.wire.LedgerCounts;
import dev.freshet.schemas.wire.Mode;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/**
 * The learner of one policy. Its state is a function of its config, the order of its inputs, and
 * the number of updates before each command. It does not depend on when the caller snapshots or
 * restores it, or runs the other updates. Not thread-safe.
 */
public final class Learner implements AutoCloseable {
  private final Consumer<Episode> episodeListener;
  private final StepCounters counters = new StepCounters();
  private final EpisodeReturnStats returnStats = new EpisodeReturnStats();
  private final EpisodeMetricStats episodeMetrics = new EpisodeMetricStats();
  private final InterventionStats interventionStats = new InterventionStats();
  private final SavedModelRegistry savedModels = new SavedModelRegistry(counters::getNextOffsets);
  private final StepPurger purger = new StepPurger();
  private final EvaluationRegistry evaluations = new EvaluationRegistry();
  private final ConfigOverrides overrides;
  private final RolloutController rollout;
  private final CommandHandler commandHandler;

  /** Creates a learner that has no listeners. */
  public Learner(LearnerConfig config) {
    this(config, episode -> {}, response -> {});
  }

  public Learner(
      LearnerConfig config, Consumer<Episode> episodeListener, Consumer<Answer> responseListener) {
    this(config, Path.of(System.getProperty("java.io.tmpdir")), episodeListener, responseListener);
  }

  /**
   * Creates a learner with random initial weights.
   *
   * @param config the validated config
   * @param tempDirectory holds the page file when {@code replay.storage} is {@code disk}
   * @param episodeListener receives each completed episode
   * @param responseListener receives the response to each command
   */
  public Learner(
      LearnerConfig config,
      Path tempDirectory,
      Consumer<Episode> episodeListener,
      Consumer<Answer> responseListener) {
    this.episodeListener = episodeListener;
    overrides = new ConfigOverrides(config, tempDirectory);
    rollout = new RolloutController(overrides::getLearnerComponents, savedModels);
    commandHandler = new CommandHandler(overrides, savedModels, rollout, purger, responseListener);
    rollout.advance();
  }

  /** Replaces the random initial weights of a new learner with those of {@code policy}. */
  public void initializeFrom(InitialPolicy policy) {
    overrides.getLearnerComponents().model().initializeFrom(policy);
    rollout.reset();
  }

  /**
   * Returns whether {@link #processInput} would apply {@code input} without first running an
   * update.
   */
  public boolean isReadyFor(LearnerInput input) {
    return !hasPendingUpdates()
        || (input instanceof LearnerInput.ScheduledInput scheduled
            ? getUpdateAttempts() >= scheduled.updates()
            : !(input instanceof LearnerInput.ChunkInput));
  }

  /**
   * Runs the updates that must precede {@code input}, then applies it.
   *
   * @return the admission result if {@code input} is a chunk, otherwise empty
   */
  public Optional<AdmissionResult> processInput(LearnerInput input) {
    while (!isReadyFor(input)) {
      runUpdate();
    }
    Optional<AdmissionResult> result = applyInput(input);
    onStateChanged();
    return result;
  }

  /** Starts a canary trial if one is due, and removes the steps that have expired. */
  private void onStateChanged() {
    LearnerComponents components = overrides.getLearnerComponents();
    rollout.advance();
    components.replay().expireSteps(getServingVersion());
    if (!components.replay().canSample()) {
      components.rateLimiter().capPendingUpdates();
      commandHandler.onReplayExhausted();
    }
  }

  private Optional<AdmissionResult> applyInput(LearnerInput input) {
    switch (input) {
      case LearnerInput.ChunkInput chunkInput -> {
        return Optional.of(admitChunk(chunkInput));
      }
      case LearnerInput.ScheduledInput scheduled -> {
        return processInput(scheduled.input());
      }
      case LearnerInput.UnroutableRecord unroutable -> {
        counters.countRecords(unroutable);
        counters.markProcessed(unroutable.position());
      }
      case LearnerInput.OffsetMarker marker -> counters.markProcessed(marker.position());
      case LearnerInput.OffsetGap gap -> counters.countRecords(gap);
      case LearnerInput.CommandInput commandInput -> applyCommand(commandInput.command());
      case LearnerInput.ConfigChange configChange ->
          overrides.replaceBaseConfig(configChange.yaml());
    }
    return Optional.empty();
  }

  /** Evaluation commands are frequent, so they have no response and cause no checkpoint. */
  private void applyCommand(Command command) {
    Verb verb = command.getVerb();
    if (verb == Verb.EVALUATE) {
      evaluations.freezePolicy(getServingVersion(), encodeServingPolicy(), getMode() == Mode.ENDED);
    } else if (verb == Verb.EVALUATED) {
      evaluations.recordResult(command.getArgument());
    } else {
      if (verb == Verb.START && command.getArgument().equals(EvaluationRegistry.START_ARGUMENT)) {
        evaluations.attachEvaluator();
      }
      if (verb != Verb.END) {
        evaluations.invalidateFinalEvaluation();
      }
      commandHandler.applyCommand(command);
    }
  }

  /** Classifies and counts the chunk, and stores it if it is admitted and not purged. */
  private AdmissionResult admitChunk(LearnerInput.ChunkInput receivedInput) {
    LearnerComponents components = overrides.getLearnerComponents();
    LearnerInput.ChunkInput chunkInput = components.admission().trimRedeliveredSteps(receivedInput);
    Chunk chunk = chunkInput.chunk();
    counters.countSteps(AdmissionResult.DUPLICATE, receivedInput.chunk().steps() - chunk.steps());
    AdmissionResult result =
        components
            .admission()
            .classifyChunk(
                findViolation(chunkInput).isEmpty()
                    ? chunkInput
                    : new LearnerInput.ChunkInput(chunkInput.position(), chunk, false),
                getServingVersion());
    counters.countSteps(result, chunk.steps());
    counters.markProcessed(chunkInput.position());
    Provenance provenance =
        Provenance.fromChunk(
            chunk, chunkInput.position().partition(), chunkInput.position().offset());
    if (purger.isPurged(provenance)) {
      purger.countPurgedSteps(result == AdmissionResult.ADMITTED ? chunk.steps() : 0);
      return result;
    }
    if (result == AdmissionResult.ADMITTED) {
      storeChunk(chunk, provenance, components);
    }
    if (result == AdmissionResult.ADMITTED || result == AdmissionResult.STALE) {
      interventionStats.recordChunk(chunk);
      recordEpisodeReturn(chunk, components);
      rollout.recordChunk(chunk);
    }
    return result;
  }

  /**
   * Returns why this learner classifies a chunk as invalid although it passed validation: a reward
   * outside the configured bounds, or a version that was never published. The result is the same
   * before and directly after such a chunk is processed.
   */
  public Optional<String> findViolation(LearnerInput.ChunkInput chunkInput) {
    AdmissionFilter admission = overrides.getLearnerComponents().admission();
    return chunkInput.valid()
        ? admission.findViolation(chunkInput, getVersion(), getConfig().outliers())
        : Optional.empty();
  }

  private void storeChunk(Chunk chunk, Provenance provenance, LearnerComponents components) {
    ActorSessionState session = components.admission().getSession(chunk);
    components.outliers().recordChunk(chunk, session.continuesEpisode(chunk));
    long version = getServingVersion() - components.admission().getLastLag();
    if (session.storeChunk(
        chunk, provenance, version, components.replay(), components.validationSet())) {
      components.model().updateNormalizers(chunk, session);
      components.rateLimiter().recordInsertedSteps(chunk.isDemonstration() ? 0 : chunk.steps());
    }
  }

  private void recordEpisodeReturn(Chunk chunk, LearnerComponents components) {
    // Imported, demonstrated and shadowed episodes do not measure this policy's performance.
    if (chunk.isRecorded() || chunk.isDemonstration() || getConfig().general().isShadow()) {
      return;
    }
    ActorSessionState session = components.admission().getSession(chunk);
    OutlierLimiter outliers = components.outliers();
    if (outliers.hasOutlierReward(chunk)) {
      session.lastOutlierEpisode = chunk.episode();
    }
    Chunk.Totals totals = chunk.ending().totals();
    if (totals == null) {
      return;
    }
    boolean hasOutlierReward = session.lastOutlierEpisode == chunk.episode();
    if (!hasOutlierReward) {
      outliers.recordReturn(chunk, totals.reward());
    }
    returnStats.recordEpisode(
        hasOutlierReward ? Double.NaN : totals.reward(),
        session.hasInterventions(chunk.episode()),
        outliers::isOutlierReturn);
    episodeMetrics.recordEpisode(totals.steps(), EpisodeInfo.readValues(chunk));
    episodeListener.accept(
        new Episode(
            getConfig().general().policy(),
            returnStats.getEpisodeCount(),
            chunk.origin().actor(),
            totals.reward(),
            totals.steps(),
            returnStats.getMeanReturn().orElse(0),
            counters.getReceivedSteps()));
  }

  /** Returns whether {@link #runUpdate()} can be called. */
  public boolean hasPendingUpdates() {
    return getPendingUpdates() > 0;
  }

  /** Returns 0 while the replay buffer has too few unexpired steps for a batch. */
  private long getPendingUpdates() {
    return overrides.getLearnerComponents().replay().canSample()
        ? overrides.getLearnerComponents().rateLimiter().getPendingUpdates()
        : 0;
  }

  /** Returns how many more steps must be admitted before {@code updates} more updates can run. */
  public long getStepsRequiredFor(long updates) {
    LearnerComponents components = overrides.getLearnerComponents();
    return Math.max(
        components.rateLimiter().getStepsRequiredFor(updates),
        components.replay().getStepsRequiredFor(updates));
  }

  /** Runs one pending update. Throws {@link IllegalStateException} if there is none. */
  public void runUpdate() {
    runUpdate(() -> {});
  }

  /** Runs one pending update, and calls {@code onBatchSampled} between sampling and training. */
  public void runUpdate(Runnable onBatchSampled) {
    if (!hasPendingUpdates()) {
      throw new IllegalStateException("no update is pending; check hasPendingUpdates() first");
    }
    LearnerComponents components = overrides.getLearnerComponents();
    long previousVersion = getVersion();
    boolean isLastRequestedUpdate =
        components.rateLimiter().getRequestedUpdates() == 1
            && components.rateLimiter().getPendingUpdates() == 1;
    components.rateLimiter().consumeUpdate();
    components.model().runUpdate(components.replay(), components.outliers(), onBatchSampled);
    components
        .validationSet()
        .evaluateIfDue(components.model(), components.outliers(), isLastRequestedUpdate);
    if (getVersion() != previousVersion) {
      savedModels.saveModelIfDue(getConfig().general().saves(), components.model());
    }
    commandHandler.onUpdateCompleted();
    onStateChanged();
  }

  /** Returns the effective config, including overrides from {@code set} commands. */
  public LearnerConfig getConfig() {
    return overrides.getLearnerComponents().config();
  }

  /** Returns the overrides from {@code set} commands, by config key. */
  public Map<String, String> getOverrides() {
    return overrides.getOverrides();
  }

  /** Returns the number of parameter changes so far. */
  public long getVersion() {
    return overrides.getLearnerComponents().model().getVersion();
  }

  /** Returns the number of updates, applied or skipped. */
  public long getUpdateAttempts() {
    return overrides.getLearnerComponents().model().getUpdateAttempts();
  }

  /**
   * Returns the version that actors should use. In order of precedence, it is the version that
   * solved a run that has ended, the pinned version, the stable version, or the latest.
   */
  public long getServingVersion() {
    return findSolvingPolicy()
        .map(FrozenPolicy::version)
        .or(() -> findServingModel().map(SavedModel::version))
        .orElse(getVersion());
  }

  private Optional<FrozenPolicy> findSolvingPolicy() {
    return getMode() == Mode.ENDED
        ? evaluations.findSolvingPolicy(getConfig().general())
        : Optional.empty();
  }

  private Optional<SavedModel> findServingModel() {
    return savedModels.getPinnedModel().or(rollout::getStableModel);
  }

  /**
   * Returns the policy file of {@link #getServingVersion}. It may omit a module's frozen values.
   */
  public byte[] encodeServingPolicy() {
    return findSolvingPolicy()
        .map(FrozenPolicy::policyBytes)
        .or(() -> findServingModel().map(SavedModel::policyBytes))
        .orElseGet(() -> overrides.getLearnerComponents().model().encodePublishedPolicy());
  }

  /** Returns the record for the weights topic. A run that has ended offers no candidate. */
  public byte[] encodePublication() {
    return rollout.attachCandidate(encodeServingPolicy(), getMode() != Mode.ENDED);
  }

  /** Returns a number that changes whenever a canary candidate gains or loses traffic. */
  public long getRolloutRevision() {
    return rollout.getRevision();
  }

  /** Returns the record of evaluations, which callers must not modify. */
  public EvaluationRegistry getEvaluations() {
    return evaluations;
  }

  /** Returns the latest policy, even if actors are pinned to another version. */
  public PolicyFile exportPolicy() {
    return overrides.getLearnerComponents().model().exportPolicy();
  }

  /** Returns the self-contained form of a policy file that this learner published or saved. */
  public byte[] completePolicy(byte[] published) {
    return PolicyFile.completeEncoded(
        published, overrides.getLearnerComponents().model()::completePolicy);
  }

  public Mode getMode() {
    return commandHandler.getMode();
  }

  public List<SavedModel> getSavedModels() {
    return savedModels.getAllModels();
  }

  /** Returns a view of the rules of all purges so far, oldest first. */
  public List<PurgeRule> getPurgeRules() {
    return purger.getRules();
  }

  /** Returns the retained command responses, oldest first. */
  public List<Answer> getCommandResponses() {
    return commandHandler.getResponses();
  }

  /** Returns the ids of the tracked actor sessions. */
  public Set<String> getSessionIds() {
    return Collections.unmodifiableSet(
        overrides.getLearnerComponents().admission().getSessions().keySet());
  }

  /**
   * Returns the sequence number after the session's highest processed step, or 0 for an unknown
   * session.
   */
  public long getProcessedSequence(String sessionId) {
    ActorSessionState sessionState =
        overrides.getLearnerComponents().admission().getSessions().get(sessionId);
    return sessionState == null ? 0 : sessionState.sequenceTracker.getNextSequence();
  }

  /**
   * Returns, for each partition of the transitions topic, the offset after the last processed
   * record.
   */
  public List<Long> getNextOffsets() {
    return counters.getNextOffsets();
  }

  /** Returns the number of updates that the active {@code train} command has left, or 0. */
  public long getRequestedUpdates() {
    return overrides.getLearnerComponents().rateLimiter().getRequestedUpdates();
  }

  /** Returns whether a session has sent steps that its eviction separated from its earlier ones. */
  public boolean hasReturningSession() {
    return overrides.getLearnerComponents().admission().hasReturningSession();
  }

  /** Returns the step counts by admission result, and the counts of unusable records. */
  public LedgerCounts getStepCounts() {
    return counters.toLedgerCounts(overrides.getLearnerComponents().admission().getMissingSteps());
  }

  /** Returns the names of the training devices, such as "cpu" or "gpu:0, gpu:1". */
  public String getDevice() {
    return overrides.getLearnerComponents().model().getDevice();
  }

  /**
   * Returns all statistics except timings and publication state, which the learner does not track.
   * This may synchronize with the device, so prefer the individual getters in a loop.
   */
  public Progress progress() {
    LearnerComponents components = overrides.getLearnerComponents();
    Progress progress = new Progress();
    progress.setPolicy(getConfig().general().policy());
    progress.setMode(getMode());
    progress.setOwed(getPendingUpdates());
    progress.setOrdered(getRequestedUpdates());
    progress.setLedger(getStepCounts());
    progress.setOffsets(counters.getNextOffsets());
    progress.setLag(components.admission().getLastLag());
    progress.setPurged(purger.getPurgedSteps());
    components.replay().fillProgress(progress);
    progress.setEpisodes(returnStats.getEpisodeCount());
    returnStats.getMeanReturn().ifPresent(progress::setMeanReturn);
    returnStats.getBestMeanReturn().ifPresent(progress::setBestMeanReturn);
    getConfig().general().stop().meanReturn().ifPresent(progress::setTargetReturn);
    savedModels.getPinnedModel().map(SavedModel::version).ifPresent(progress::setPinned);
    components.model().fillProgress(progress);
    episodeMetrics.fillProgress(progress);
    components.validationSet().fillProgress(progress);
    components.outliers().fillProgress(progress);
    interventionStats.fillProgress(progress);
    evaluations.fillProgress(progress, getConfig().general(), getMode() == Mode.ENDED);
    rollout.fillProgress(progress);
    return progress;
  }

  /** Returns the complete state. Read the snapshot's pages before processing the next input. */
  public Snapshot snapshotState() {
    Snapshot snapshot = new Snapshot();
    getStatefulComponents().forEach(component -> component.saveState(snapshot));
    return snapshot;
  }

  /**
   * Restores a new learner from {@code snapshot}. Mutable settings come from this learner's config.
   */
  public void restoreState(Snapshot snapshot) {
    getStatefulComponents().forEach(component -> component.restoreState(snapshot));
    onStateChanged();
  }

  private List<Saveable> getStatefulComponents() {
    return List.of(
        overrides,
        counters,
        returnStats,
        episodeMetrics,
        interventionStats,
        savedModels,
        purger,
        commandHandler,
        evaluations,
        rollout);
  }

  @Override
  public void close() {
    overrides.close();
  }
}
