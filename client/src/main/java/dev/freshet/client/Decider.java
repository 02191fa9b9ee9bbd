package dev.freshet.client;

import dev.freshet.client.actor.PredictorSubscription;
import dev.freshet.client.actor.TrialAssignment;
import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.policy.Action;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.Ranking;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.action.MaskedCategorical;
import dev.freshet.policy.action.RankingSelector;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.policy.ranking.Ranker;
import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.chunk.ColumnPacker;
import dev.freshet.schemas.decision.DecisionRecord;
import dev.freshet.schemas.decision.FeatureEncoder;
import dev.freshet.schemas.decision.RankingColumns;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Makes contextual-bandit decisions with the latest weights, and logs each with its probability and
 * policy version. During a canary trial, the decision id selects the version. Thread-safe. The
 * constructor loads any cached weights. With weights, a call waits for neither Kafka nor the disk,
 * and its record is spooled during an outage. {@link StartupOptions} determine what it does
 * without.
 */
public final class Decider implements AutoCloseable {
  private final Client client;
  private final StartupHandler startupHandler;
  private final Chunk.Origin origin;
  private volatile @Nullable ColumnLayout cachedLayout;
  private volatile @Nullable RankingLayout cachedRankingLayout;
  private long sequence;

  /**
   * The sequence number for a cluster that receives none of the decisions made with cached weights.
   */
  private long otherClusterSequence;

  private long lastTimestampMillis;

  /**
   * The columns derived from the spaces, cached because deriving them for each decision is slow.
   */
  private record ColumnLayout(
      Spaces spaces, List<Column> columns, Column action, Column allowed, int[] allActions) {

    static ColumnLayout fromSpaces(Spaces spaces) {
      return new ColumnLayout(
          spaces,
          spaces.observationColumns(),
          spaces.actionColumns().get(0),
          ActionMask.getColumn(spaces.action()),
          IntStream.range(0, spaces.action().outputs()).toArray());
    }
  }

  private record RankingLayout(Spaces spaces, RankingColumns columns) {}

  /**
   * Connects asynchronously. Inference runs in this process.
   *
   * @param topics the job's Kafka cluster and topic prefix
   * @param policy the name of the policy that decides
   */
  public Decider(Topics topics, String policy) {
    this(topics, policy, StartupOptions.DEFAULT);
  }

  /**
   * Connects asynchronously, with a custom startup timeout or a fallback action.
   *
   * @param topics the job's Kafka cluster and topic prefix
   * @param policy the name of the policy that decides
   * @param options what the decider does until it has weights from Kafka
   */
  public Decider(Topics topics, String policy, StartupOptions options) {
    this(
        topics,
        policy,
        WeightsSubscriber.createLocalSource(topics, InputLayer.Script.Runner.NONE),
        options);
  }

  /**
   * Connects asynchronously, for a policy with a TorchScript module or on an inference server.
   *
   * @param topics the job's Kafka cluster and topic prefix
   * @param policy the name of the policy that decides
   * @param source supplies a predictor for each version of the policy
   */
  public Decider(Topics topics, String policy, PredictorSubscription.Source source) {
    this(topics, policy, source, StartupOptions.DEFAULT);
  }

  /**
   * Connects asynchronously, with both a custom source and custom startup options.
   *
   * @param topics the job's Kafka cluster and topic prefix
   * @param policy the name of the policy that decides
   * @param source supplies a predictor for each version of the policy
   * @param options what the decider does until it has weights from Kafka
   */
  public Decider(
      Topics topics, String policy, PredictorSubscription.Source source, StartupOptions options) {
    options.fallbackAction.ifPresent(Decider::validateFallbackAction);
    client = new Client(topics, policy, source, topics.decisions());
    startupHandler =
        new StartupHandler(
            client, options.withTimeout(options.timeout.orElse(StartupOptions.DEFAULT_TIMEOUT)));
    origin =
        new Chunk.Origin(
            policy, "decider-" + ProcessHandle.current().pid(), UUID.randomUUID().toString());
    client.policyProvider.readCache();
    client.connect();
  }

  private static void validateFallbackAction(float[] values) {
    if (values.length != 1 || values[0] < 0 || values[0] % 1 != 0) {
      throw new InputException(
          "invalid fallback action " + Arrays.toString(values) + "; expected one action index");
    }
  }

  /** Returns whether {@code decide} would use weights now, and neither wait, fall back nor fail. */
  public boolean isReady() {
    try {
      client.policyProvider.checkHealthyIfCached();
    } catch (InputException | FailureException e) {
      return false;
    }
    return client.getPolicy().isPresent() && client.sender.hasCapacity();
  }

  /** Returns the state of the weights and of delivery. */
  public ClientMetrics getMetrics() {
    return client.getMetrics();
  }

  /** Blocks until the decider has weights, with no timeout. */
  public Predictor awaitPolicy() throws InterruptedException {
    return client.awaitPolicy();
  }

  /**
   * Samples and logs an action for named features.
   *
   * @param id a unique decision id, which its rewards refer to
   * @param features the feature values by name, encoded by {@link FeatureEncoder}
   * @param allowed the indexes of the allowed actions, or null to allow all
   * @return the sampled action with its log-probability, or the fallback action
   * @throws NotReadyException if the startup timeout has expired, and there is no fallback action
   * @throws FailureException if the send buffer is full, or the weights are cached and Kafka denies
   *     access to newer ones
   */
  public Action decide(String id, Map<String, ?> features, int @Nullable [] allowed)
      throws InterruptedException {
    return makeDecision(
        id,
        policy -> FeatureEncoder.encodeObservation(policy.spaces().observation(), features),
        allowed);
  }

  /**
   * Samples and logs an action for a flat observation.
   *
   * @param id a unique decision id, which its rewards refer to
   * @param observation the context, flattened in the order of the observation space
   * @param allowed the indexes of the allowed actions, or null to allow all
   * @return the sampled action with its log-probability, or the fallback action
   * @throws NotReadyException if the startup timeout has expired, and there is no fallback action
   * @throws FailureException if the send buffer is full, or the weights are cached and Kafka denies
   *     access to newer ones
   */
  public Action decide(String id, float[] observation, int @Nullable [] allowed)
      throws InterruptedException {
    return makeDecision(id, policy -> observation, allowed);
  }

  /**
   * Samples and logs the top {@code k} candidates, for a policy with {@code action.candidates}.
   *
   * @param id a unique decision id, which its rewards refer to
   * @param context the observation's features by name, encoded by {@link FeatureEncoder}
   * @param candidates each candidate's features by name
   * @param k the number of positions; a shorter list is ranked whole
   * @return the ranking; or, with no weights and any fallback action, the list's own order
   * @throws NotReadyException if the startup timeout has expired, and there is no fallback action
   * @throws FailureException if the send buffer is full, or the weights are cached and Kafka denies
   *     access to newer ones
   */
  public Ranking rank(
      String id, Map<String, ?> context, List<? extends Map<String, ?>> candidates, int k)
      throws InterruptedException {
    CandidateSpace.validateCounts(candidates.size(), /* width= */ 1, k);
    Optional<Predictor> current = beginDecision(id);
    if (current.isEmpty()) {
      var unused = startupHandler.selectFallbackAction(null);
      return Ranking.createFallback(Math.min(k, candidates.size()));
    }
    Predictor policy = current.get();
    TrialAssignment assignment = TrialAssignment.assignKey(policy.metadata(), id);
    Ranker.Scores scores =
        assignment.selectPredictor(policy).getRanker().scoreCandidates(context, candidates, k);
    Ranking ranking = scores.selectTop(k, ThreadLocalRandom.current());
    int positionCount = ranking.indices().length;
    sendDecision(
        id,
        ranking.version(),
        assignment,
        positionCount,
        getRankingColumns(policy.spaces())
            .packRanking(
                scores.getContext(),
                scores.getCandidates(),
                ranking.indices(),
                ranking.probabilities(),
                new float[positionCount]),
        client.policyProvider.isCached(policy));
    client.sender.persistIfWriteThrough();
    return ranking;
  }

  private RankingColumns getRankingColumns(Spaces spaces) {
    RankingLayout layout = cachedRankingLayout;
    if (layout == null || !layout.spaces().equals(spaces)) {
      layout = new RankingLayout(spaces, new RankingColumns(spaces));
      cachedRankingLayout = layout;
    }
    return layout.columns();
  }

  /** Returns the policy to decide with, or empty if the caller must fall back. */
  private Optional<Predictor> beginDecision(String id) throws InterruptedException {
    DecisionRecord.validateId(id);
    client.shutdownHook.checkOpen();
    client.sender.checkCapacity();
    client.policyProvider.checkHealthyIfCached();
    return startupHandler.awaitPolicy();
  }

  private Action makeDecision(
      String id, Function<Predictor, float[]> observationEncoder, int @Nullable [] allowed)
      throws InterruptedException {
    Optional<Predictor> current = beginDecision(id);
    if (current.isEmpty()) {
      return startupHandler.selectFallbackAction(allowed);
    }
    Predictor policy = current.get();
    if (policy.metadata().rule() instanceof RankingSelector) {
      throw RankingSelector.createUnsupportedError();
    }
    float[] observation = observationEncoder.apply(policy);
    ColumnLayout layout = getLayout(policy.spaces());
    // The chunk format requires a next observation, although the learner never uses it here.
    Map<Column, byte[]> columns =
        ColumnPacker.packRows(
            Column.OBSERVATION, layout.columns(), new float[][] {observation, observation});
    int[] candidateActions = layout.allActions();
    if (allowed != null) {
      byte[] mask = ActionMask.encodeMask(layout.spaces().action(), allowed);
      columns.put(layout.allowed(), mask);
      candidateActions = ActionMask.decodeMask(mask, 0, mask.length);
    }
    TrialAssignment assignment = TrialAssignment.assignKey(policy.metadata(), id);
    Predictor.Prediction prediction =
        assignment.selectPredictor(policy).predict(new float[][] {observation});
    Action sampled =
        ActionSelector.sampleCategorical(
            MaskedCategorical.computeProbabilities(
                prediction.metadata(), prediction.outputs()[0], candidateActions, true),
            ThreadLocalRandom.current());
    float action = (float) candidateActions[sampled.index()];
    columns.putAll(
        ColumnPacker.packRows(
            "a decision",
            List.of(layout.action(), Column.REWARD, Column.LOG_PROB),
            new float[][] {{action, 0, sampled.logProb()}}));
    sendDecision(
        id,
        prediction.metadata().version(),
        assignment.confirmWith(prediction.metadata()),
        /* stepCount= */ 1,
        columns,
        client.policyProvider.isCached(policy));
    client.sender.persistIfWriteThrough();
    return new Action(new float[] {action}, sampled.logProb());
  }

  private ColumnLayout getLayout(Spaces spaces) {
    ColumnLayout layout = cachedLayout;
    if (layout == null || !layout.spaces().equals(spaces)) {
      layout = ColumnLayout.fromSpaces(spaces);
      cachedLayout = layout;
    }
    return layout;
  }

  /**
   * Synchronized so that sequence numbers and timestamps increase together: the join orders by
   * timestamp, and the learner checks sequence numbers.
   */
  private synchronized void sendDecision(
      String id,
      long version,
      TrialAssignment assignment,
      int stepCount,
      Map<Column, byte[]> columns,
      boolean usesCachedWeights) {
    client.shutdownHook.checkOpen();
    lastTimestampMillis = Math.max(lastTimestampMillis, client.sender.getCurrentTimeMillis());
    boolean isFirstCluster = usesCachedWeights || !client.policyProvider.isCacheFromOtherCluster();
    long firstSequence = isFirstCluster ? sequence : otherClusterSequence;
    sequence += isFirstCluster ? stepCount : 0;
    otherClusterSequence += isFirstCluster ? 0 : stepCount;
    client.sender.sendChunk(
        assignment.markChunk(
            new Chunk(
                origin,
                firstSequence,
                lastTimestampMillis,
                Optional.of(id),
                OptionalLong.of(version),
                stepCount,
                new Chunk.Ending(true, false, null),
                columns)),
        usesCachedWeights);
  }

  /**
   * Sends a reward asynchronously, as {@link Rewards#reward(String, double)} does.
   *
   * @param id the id of the rewarded decision
   * @param value the reward
   */
  public void reward(String id, double value) {
    reward(id, value, null, null);
  }

  /**
   * Sends a reward that counts once however often it is sent.
   *
   * @param id the id of the rewarded decision
   * @param value the reward
   * @param eventId the id of the event that caused the reward, such as a click
   */
  public void reward(String id, double value, String eventId) {
    reward(id, value, eventId, null);
  }

  /**
   * Sends a reward as {@link Rewards#reward(String, double, String, Instant)} does.
   *
   * @param id the id of the rewarded decision
   * @param value the reward
   * @param eventId the id of the event that caused the reward, or null
   * @param time when the reward occurred, or null for now
   */
  public void reward(String id, double value, @Nullable String eventId, @Nullable Instant time) {
    reward(id, value, eventId, time, 0);
  }

  /**
   * Sends a reward for one position of a ranking.
   *
   * @param id the id of the rewarded decision
   * @param value the reward
   * @param eventId the id of the event that caused the reward, or null
   * @param time when the reward occurred, or null for now
   * @param position the rewarded position, from 0
   */
  public void reward(
      String id, double value, @Nullable String eventId, @Nullable Instant time, int position) {
    client.shutdownHook.checkOpen();
    Rewards.sendReward(
        client.sender,
        Rewards.createRecord(client.sender, origin.policy(), id, value, eventId, time, position),
        client.getPolicy().filter(client.policyProvider::isCached).isPresent());
  }

  /** Waits for the delivery of buffered records, as {@link Client#close} does. */
  @Override
  public void close() {
    client.close();
  }
}
