package dev.freshet.client;

import dev.freshet.client.actor.CreditGate;
import dev.freshet.client.actor.DeadlineMonitor;
import dev.freshet.client.actor.TrialAssignment;
import dev.freshet.policy.Action;
import dev.freshet.policy.Ensemble;
import dev.freshet.policy.PolicyMetadata;
import dev.freshet.policy.Predictor;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.chunk.EpisodeInfo;
import dev.freshet.schemas.chunk.StepSource;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * Selects actions for one environment with the latest published weights, and sends the resulting
 * transitions to the learner. During a canary trial, each episode uses one of the two versions. Not
 * thread-safe: alternate {@link #act} and {@link #observe} on one thread at a time.
 */
public final class Actor implements AutoCloseable {
  private final Client client;
  private final Chunk.Origin origin;
  private final RandomGenerator exploration;

  /** Empty for a flow-controlled actor, which has no step deadline. */
  private final Optional<RealTimeControl> realTime;

  private final Runnable onClosed;
  private final CreditGate.ActorGroup group;
  private final Runnable flushAction = this::flush;
  private final Future<?> flushTask;
  private final Ensemble ensemble;
  private @Nullable ChunkBuilder builder;
  private @Nullable PendingAction pendingAction;

  private boolean closed;

  /** Whether the last action was a fallback, whose result is not recorded. */
  private boolean fallbackPending;

  /** Whether the builder's steps were made with cached weights. */
  private boolean usesCachedWeights;

  /** Whether {@link #observe} has been called in the current episode. */
  private boolean episodeStarted;

  /** The assignment of the current episode, and so of the builder's steps. */
  private TrialAssignment episodeAssignment = TrialAssignment.NONE;

  record RealTimeControl(DeadlineMonitor deadlineMonitor, StartupHandler startupHandler) {}

  private OptionalDouble episodeReturn = OptionalDouble.empty();
  private Map<String, ?> episodeInfo = Map.of();

  private record PendingAction(
      float[] observation,
      int @Nullable [] allowed,
      Action action,
      PolicyMetadata policy,
      TrialAssignment assignment) {}

  /** An actor's exploration rank in [0, 1], and the group with which it shares credits. */
  record GroupMembership(double rank, CreditGate.ActorGroup group) {
    /** Creates a single-actor group with a uniformly random exploration rank. */
    static GroupMembership createStandalone() {
      return new GroupMembership(
          ThreadLocalRandom.current().nextDouble(), new CreditGate.ActorGroup());
    }
  }

  Actor(
      Client client,
      String name,
      GroupMembership membership,
      RandomGenerator exploration,
      Optional<RealTimeControl> realTime,
      Runnable onClosed) {
    this.client = client;
    this.exploration = exploration;
    this.realTime = realTime;
    this.onClosed = onClosed;
    group = membership.group();
    ensemble = Ensemble.forEncodedValues(membership.rank());
    origin = new Chunk.Origin(client.policy, name, client.creditGate.addActor(group, flushAction));
    client.actors.add(this);
    flushTask = client.sender.schedulePeriodicFlush(flushAction);
    if (realTime.isPresent()) {
      warmUpEncoder();
    } else {
      client.hasSimulator.countDown();
    }
  }

  /**
   * Creates a flow-controlled actor with its own Kafka connection and the default topic prefix. Use
   * {@link Client} for any other configuration.
   *
   * @param servers Kafka bootstrap servers, as comma-separated {@code host:port} addresses
   * @param policy the name of the policy to act for
   */
  public static Actor connect(String servers, String policy) {
    Client client = new Client(new Topics(servers), policy);
    return new Actor(
        client,
        "actor-" + ProcessHandle.current().pid(),
        GroupMembership.createStandalone(),
        new SplittableRandom(),
        Optional.empty(),
        client::close);
  }

  /**
   * Selects an action with exploration. Blocks until the first weights arrive, subject to a
   * real-time actor's {@link StartupOptions}; a flow-controlled actor also blocks until the learner
   * grants it credit.
   *
   * @param observation the current observation, flattened in the order of the observation space; it
   *     is copied
   * @return the action to execute
   * @throws RunEndedException if the actor is flow-controlled and the learner has stopped
   * @throws NotReadyException if the startup timeout has expired, and there is no fallback action
   * @throws FailureException if the send buffer is full, or Kafka has rejected a record
   */
  public Action act(float[] observation) throws InterruptedException {
    return act(observation, null);
  }

  /**
   * Like {@link #act(float[])}, but selects among the discrete actions in {@code allowed}, and
   * sends the mask to the learner.
   *
   * @param observation the current observation
   * @param allowed the indices of the allowed actions, or null to allow all
   */
  public Action act(float[] observation, int @Nullable [] allowed) throws InterruptedException {
    Optional<Predictor> current = awaitStepPermit();
    discardPendingAction();
    if (current.isEmpty()) {
      Action fallback = realTime.orElseThrow().startupHandler().selectFallbackAction(allowed);
      fallbackPending = true;
      return fallback;
    }
    TrialAssignment assignment = prepareStep(current.get());
    return selectAction(
        assignment.selectPredictor(current.get()), assignment, observation, allowed);
  }

  /** Reverts the last action if its result was not observed. */
  void discardPendingAction() {
    if (pendingAction != null) {
      ensemble.undoLastAction();
      pendingAction = null;
    }
    fallbackPending = false;
  }

  /** Returns the arm of {@code policy} that acts at the next step. */
  TrialAssignment prepareStep(Predictor policy) {
    if (client.policyProvider.isCached(policy) != usesCachedWeights) {
      switchWeightsSource();
    }
    return episodeStarted ? episodeAssignment : assignEpisode(policy);
  }

  float[] getRecurrentState(Predictor predictor) {
    return ensemble.getInputState(predictor);
  }

  Action selectAction(
      Predictor predictor,
      TrialAssignment assignment,
      float[] observation,
      int @Nullable [] allowed) {
    Action action = ensemble.explore(predictor, observation, exploration, allowed);
    pendingAction =
        new PendingAction(
            observation.clone(),
            allowed == null ? null : allowed.clone(),
            new Action(action.values().clone(), action.logProb()),
            ensemble.getMetadata(),
            episodeStarted ? assignment : assignment.confirmWith(ensemble.getMetadata()));
    return action;
  }

  private TrialAssignment assignEpisode(Predictor policy) {
    long episodeIndex = builder == null ? 0 : builder.getEpisodeIndex();
    return TrialAssignment.assignKey(policy.metadata(), origin.session() + "/" + episodeIndex);
  }

  /** Returns the predictor for the next step, or empty if the startup timeout has expired. */
  private Optional<Predictor> awaitStepPermit() throws InterruptedException {
    if (realTime.isPresent()) {
      client.sender.checkCapacity();
      Optional<Predictor> policy = realTime.get().startupHandler().awaitPolicy();
      realTime.get().deadlineMonitor().recordStep(System.nanoTime());
      return policy;
    }
    awaitCredit();
    return Optional.of(client.creditGate.awaitPolicy());
  }

  /** Blocks until the actor's group may step, and returns its remaining credit. */
  int awaitCredit() throws InterruptedException {
    client.sender.checkCapacity();
    client.creditGate.awaitPolicy();
    client.creditGate.awaitCredit(group);
    return client.creditGate.getRemainingCredit(group);
  }

  boolean isRealTime() {
    return realTime.isPresent();
  }

  /** Ends the current chunk, because steps made with cached weights may not go to every cluster. */
  private synchronized void switchWeightsSource() {
    flush();
    usesCachedWeights = !usesCachedWeights;
    if (client.policyProvider.isCacheFromOtherCluster()) {
      // The new cluster has none of this session's steps, and may have different spaces.
      builder = null;
      ensemble.reset();
    }
  }

  /**
   * Sends one step of a completed episode, as an alternative to {@link #act} and {@link #observe}.
   * Blocks under the same conditions as {@code act}.
   *
   * @param step the transition to send
   * @param policy the metadata of the weights that generated the episode
   * @param episodeReturn the return to report for the episode
   */
  public void recordStep(ChunkBuilder.Step step, PolicyMetadata policy, double episodeReturn)
      throws InterruptedException {
    awaitStepPermit();
    synchronized (this) {
      getOrCreateBuilder(policy).setEpisodeReturn(episodeReturn - step.reward());
      getOrCreateBuilder(policy).addStep(step, OptionalLong.of(policy.version()));
      completeStep();
    }
  }

  private void completeStep() {
    group.recordStep();
    if (client.sender.isWriteThrough()) {
      flush();
      client.sender.persistIfWriteThrough();
    }
  }

  private ChunkBuilder getOrCreateBuilder(PolicyMetadata policy) {
    if (closed) {
      throw new IllegalStateException("the actor is closed");
    }
    if (builder == null) {
      builder =
          new ChunkBuilder(origin, policy.spaces(), ChunkBuilder.DEFAULT_STEPS, this::sendChunk);
    }
    return builder;
  }

  private void sendChunk(Chunk chunk) {
    Chunk marked = episodeAssignment.markChunk(chunk);
    if (chunk.ending().endsEpisode() && !episodeInfo.isEmpty()) {
      marked = EpisodeInfo.attachValues(marked, episodeInfo);
      episodeInfo = Map.of();
    }
    client.sender.sendChunk(marked, usesCachedWeights);
  }

  /**
   * Records the result of the action that {@link #act} last returned.
   *
   * @param reward the reward for the action
   * @param nextObservation the observation after the action
   * @param terminated whether the episode reached a terminal state, after which no reward can
   *     follow
   * @param truncated whether the episode was cut off in a non-terminal state, such as by a time
   *     limit
   */
  public void observe(
      double reward, float[] nextObservation, boolean terminated, boolean truncated) {
    observe(reward, nextObservation, terminated, truncated, null);
  }

  /**
   * Records the result of the last step, which may have been an intervention.
   *
   * @param reward the reward for the executed action
   * @param nextObservation the observation after the executed action
   * @param terminated whether the episode reached a terminal state
   * @param truncated whether the episode was cut off in a non-terminal state
   * @param executedAction the action executed instead of the policy's, which is clipped to the
   *     bounds of the action space; null if the policy's action was executed
   */
  public void observe(
      double reward,
      float[] nextObservation,
      boolean terminated,
      boolean truncated,
      float @Nullable [] executedAction) {
    observe(reward, nextObservation, terminated, truncated, executedAction, null);
  }

  /**
   * Records the result of the last step in an environment that has action masks.
   *
   * @param reward the reward for the executed action
   * @param nextObservation the observation after the executed action
   * @param terminated whether the episode reached a terminal state
   * @param truncated whether the episode was cut off in a non-terminal state
   * @param executedAction the action executed instead of the policy's, or null
   * @param nextAllowed the indices of the actions allowed at {@code nextObservation}. If null, the
   *     learner uses the mask of the episode's next step, which a truncated episode does not have.
   */
  public synchronized void observe(
      double reward,
      float[] nextObservation,
      boolean terminated,
      boolean truncated,
      float @Nullable [] executedAction,
      int @Nullable [] nextAllowed) {
    if (fallbackPending) {
      fallbackPending = false;
      episodeReturn = OptionalDouble.empty();
      advanceEpisode(terminated || truncated);
      return;
    }
    PendingAction pending = pendingAction;
    if (pending == null) {
      throw new IllegalStateException("observe() requires a preceding call to act()");
    }
    ChunkBuilder chunkBuilder = getOrCreateBuilder(pending.policy());
    if (episodeReturn.isPresent()) {
      chunkBuilder.setEpisodeReturn(episodeReturn.getAsDouble() - reward);
      episodeReturn = OptionalDouble.empty();
    }
    episodeAssignment = pending.assignment();
    chunkBuilder.addStep(
        new ChunkBuilder.Step(
                pending.observation(),
                executedAction == null
                    ? pending.action().values()
                    : pending.policy().spaces().action().clip(executedAction),
                executedAction == null ? pending.action().logProb() : Float.NaN,
                reward,
                nextObservation,
                terminated,
                truncated,
                executedAction == null ? StepSource.POLICY : StepSource.INTERVENTION)
            .withMasks(pending.allowed(), nextAllowed),
        OptionalLong.of(pending.policy().version()),
        ensemble.getPreviousState());
    pendingAction = null;
    if (executedAction != null) {
      ensemble.clearPredictions();
    }
    if (!episodeStarted && episodeAssignment.trialId().isPresent()) {
      // The learner orders a trial's pending episodes by their first chunks, so the time at which
      // that chunk is sent must not depend on the episode's length.
      chunkBuilder.flush();
    }
    advanceEpisode(terminated || truncated);
    completeStep();
  }

  private void advanceEpisode(boolean episodeEnded) {
    episodeStarted = !episodeEnded;
    if (episodeEnded) {
      episodeAssignment = TrialAssignment.NONE;
      episodeInfo = Map.of();
      ensemble.reset();
      realTime.ifPresent(control -> control.deadlineMonitor().resetInterval());
    }
  }

  /** Returns whether the actor has weights, and can buffer another step. */
  public boolean isReady() {
    return (realTime.isPresent() ? client.getPolicy() : client.creditGate.getPolicy()).isPresent()
        && client.sender.hasCapacity();
  }

  /** Returns the metrics of the actor's {@link Client}. Any thread may call it. */
  public ClientMetrics getMetrics() {
    return client.getMetrics();
  }

  /**
   * Overrides the return that is reported for the current episode, which is by default the sum of
   * its rewards. Call it before the episode's last {@link #observe}.
   *
   * @param total the return of the complete episode, including its last step
   */
  public void setEpisodeReturn(double total) {
    episodeReturn = OptionalDouble.of(total);
  }

  /**
   * Sets values of the current episode, such as {@code is_success}, whose means the learner reports
   * as metrics. Call it before the episode's last {@link #observe}.
   *
   * @param info booleans and finite numbers by key; other entries, and those beyond the limits of
   *     {@link EpisodeInfo}, are ignored
   */
  public synchronized void setEpisodeInfo(Map<String, ?> info) {
    episodeInfo = new HashMap<>(info);
  }

  /** Returns the number of steps that missed their deadline; 0 for a flow-controlled actor. */
  public long missed() {
    return realTime.map(control -> control.deadlineMonitor().getMissedCount()).orElse(0L);
  }

  /**
   * Encodes a dummy chunk, so that the encoder's classes are not loaded during a real-time step.
   */
  private void warmUpEncoder() {
    float[] zero = {0};
    Spaces spaces = new Spaces(new Space.Array(List.of(1)), new Space.Discrete(1));
    new ChunkBuilder(origin, spaces, 1, Chunk::encode)
        .addStep(new ChunkBuilder.Step(zero, zero, 0, 0, zero, true, false), OptionalLong.of(0));
  }

  synchronized void flush() {
    if (builder != null) {
      builder.flush();
    }
  }

  /** Flushes the remaining steps to the sender. {@link Client#close} waits for their delivery. */
  @Override
  public void close() {
    synchronized (this) {
      if (closed) {
        return;
      }
      closed = true;
      flush();
    }
    flushTask.cancel(false);
    client.creditGate.removeActor(group, flushAction);
    client.actors.remove(this);
    onClosed.run();
  }
}
