package dev.freshet.jobs.join;

import static java.util.Objects.requireNonNull;

import dev.freshet.client.admin.JoinCountsFormatter;
import dev.freshet.connectors.fencing.PolicyOwnership;
import dev.freshet.connectors.sink.OutputRecord;
import dev.freshet.jobs.checkpoint.KeyedSnapshotStore;
import dev.freshet.jobs.routing.AbstractDecodeOperator;
import dev.freshet.jobs.routing.PolicyKeyAssigner;
import dev.freshet.recordings.playback.SourceRecord;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.config.JoinSettings;
import dev.freshet.schemas.config.SourceSettings;
import dev.freshet.schemas.decision.DecisionRecord;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.JoinCounts;
import java.io.IOException;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.clock.SystemClock;
import org.jspecify.annotations.Nullable;

/**
 * Runs the reward join of each policy that is assigned to this subtask. It computes its own
 * watermarks, because Flink's cannot distinguish an idle partition from an unavailable broker, and
 * are not restored from checkpoints.
 */
public final class JoinOperator extends AbstractStreamOperator<Tuple3<String, String, byte[]>>
    implements OneInputStreamOperator<Tuple2<String, byte[]>, Tuple3<String, String, byte[]>> {
  private static final long serialVersionUID = 1L;

  /** Determines the partition of a policy's joined steps; do not change. */
  private static final String TRANSITION_KEY_PREFIX = "decisions of ";

  private static final long TIMER_INTERVAL_MILLIS = 100;
  private static final int TIMER_FIRINGS_PER_REPORT = 5;

  private final Map<String, JoinSettings> settingsByPolicy;
  private final PolicyKeyAssigner keyAssigner;
  private final PolicyOwnership ownership;
  private transient PolicyKeyAssigner.Keys keys = PolicyKeyAssigner.Keys.EMPTY;

  private transient Map<String, PolicyJoin> joinsByKey = Map.of();

  private transient @Nullable JoinMetadataPoller metadataPoller;
  private transient @Nullable PageAllocator diskAllocator;
  private long timerFiringCount;
  private boolean restored;

  public JoinOperator(
      Map<String, JoinSettings> settingsByPolicy,
      PolicyKeyAssigner keyAssigner,
      PolicyOwnership ownership) {
    this.settingsByPolicy = settingsByPolicy;
    this.keyAssigner = keyAssigner;
    this.ownership = ownership;
  }

  private final class PolicyJoin implements RewardJoiner.Output {
    final String policy;
    final JoinSettings settings;
    final KeyedSnapshotStore snapshotStore = new KeyedSnapshotStore(getRuntimeContext());
    final PartitionMerger merger = new PartitionMerger();
    final PublishedVersionHistory versionHistory;
    final RewardJoiner joiner;

    /**
     * True for a policy that was added to a restored job: it does not receive the records before
     * the restored offsets.
     */
    boolean startsAtEndOffsets;

    volatile JoinCounts reportedCounts = new JoinCounts();

    PolicyJoin(String policy) throws Exception {
      this.policy = policy;
      settings = requireNonNull(settingsByPolicy.get(policy));
      versionHistory = new PublishedVersionHistory(settings.getFinalizationDelayMillis());
      joiner =
          new RewardJoiner(
              settings, settings.onDisk() ? getDiskAllocator() : PageAllocator.HEAP, this);
      Snapshot restoredSnapshot = snapshotStore.loadSnapshot();
      if (!restoredSnapshot.sections().isEmpty()) {
        getStateComponents().forEach(component -> component.restoreState(restoredSnapshot));
      }
      startsAtEndOffsets = restored && restoredSnapshot.sections().isEmpty();
      MetricGroup group = getMetricGroup().addGroup("freshet").addGroup("policy", policy);
      JoinCountsFormatter.FIELDS.forEach((name, field) ->
          group.<Number, Gauge<Number>>gauge(name, () -> field.apply(reportedCounts)));
    }

    List<Saveable> getStateComponents() {
      return List.of(merger, versionHistory, joiner);
    }

    void processEvent(JoinEvent event) {
      if (!settings.isMapped()) {
        merger.addEvent(event);
        processReadyEvents();
        return;
      }
      // The source has already merged the partitions.
      joiner.processEvent(event);
      if (event.kind() == JoinEvent.Kind.REFUSED) {
        String topic = AvroCodec.DEAD_LETTER.decode(event.body()).getTopic();
        output.collect(
            new OutputRecord(OutputRecord.Destination.DEAD_LETTERS, topic, event.body())
                .toStreamRecord());
      }
    }

    void advanceIdlePartitions(JoinMetadataPoller.EndOffsets endOffsets) {
      if (startsAtEndOffsets) {
        merger.setStartOffsets(endOffsets.offsets());
        startsAtEndOffsets = endOffsets.offsets().contains(Long.MAX_VALUE);
      }
      merger.advanceIdlePartitions(endOffsets.offsets(), endOffsets.time());
      processReadyEvents();
    }

    void processReadyEvents() {
      long watermark = merger.emitReadyEvents(joiner::processEvent);
      // It is 0 until this job owns the policy. A shortened window must close no decision before
      // that.
      if (watermark > 0) {
        joiner.advanceWatermark(watermark);
      }
    }

    void reportCounts() {
      byte[] counts = AvroCodec.JOIN_COUNTS.encode(joiner.getCounts());
      reportedCounts = AvroCodec.JOIN_COUNTS.decode(counts);
      output.collect(
          new OutputRecord(OutputRecord.Destination.EVENTS, policy, counts).toStreamRecord());
    }

    @Override
    public void emitFinalizedDecision(byte[] chunk, double[] rewards) {
      DecisionRecord decision = new DecisionRecord(Chunk.decode(chunk));
      byte[] step = decision.toRewardedChunk(rewards, versionHistory.getLag(decision)).encode();
      // A restore emits the same steps again; the learner deduplicates them by sequence number.
      output.collect(
          new OutputRecord(
                  OutputRecord.Destination.TRANSITIONS, TRANSITION_KEY_PREFIX + policy, step)
              .toStreamRecord());
    }

    @Override
    public void rejectOverdueDecision(JoinEvent decision) {
      SourceSettings source = settings.decisions();
      String delay =
          source == null
              ? " reached Kafka "
                  + (decision.arrivalTime() - decision.eventTime())
                  + " ms after it was made"
              : " of "
                  + Instant.ofEpochMilli(decision.eventTime())
                  + " is "
                  + Math.abs(joiner.getWatermark() - decision.eventTime())
                  + " ms from the join's watermark";
      String reason =
          "decision "
              + InputException.quote(new DecisionRecord(Chunk.decode(decision.body())).getId())
              + delay
              + ", which exceeds join.window plus join.grace";
      output.collect(
          AbstractDecodeOperator.createDeadLetter(
                  new SourceRecord(
                      source == null ? ownership.topics().decisions() : source.topic(),
                      decision.partition(),
                      decision.offset(),
                      decision.body(),
                      0),
                  reason)
              .toStreamRecord());
    }
  }

  private PageAllocator getDiskAllocator() throws IOException {
    if (diskAllocator == null) {
      diskAllocator =
          new MappedPageAllocator(
              getRuntimeContext().getTaskManagerRuntimeInfo().getTmpWorkingDirectory().toPath());
    }
    return diskAllocator;
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    restored = context.isRestored();
    keys =
        keyAssigner.restoreKeys(
            context.getOperatorStateStore(),
            getRuntimeContext().getTaskInfo().getIndexOfThisSubtask());
  }

  @Override
  @SuppressWarnings(
      "FutureReturnValueIgnored") // The task cancels the timer, and fails if it throws.
  public void open() throws Exception {
    KeyedSnapshotStore.clearRetiredKeys(keys, this);
    joinsByKey = new HashMap<>();
    for (Map.Entry<String, String> policy : keys.byPolicy().entrySet()) {
      if (PolicyKeyAssigner.isAssignedToSubtask(
          policy.getValue(), getRuntimeContext().getTaskInfo())) {
        setCurrentKey(policy.getValue());
        joinsByKey.put(policy.getValue(), new PolicyJoin(policy.getKey()));
      }
    }
    if (!joinsByKey.isEmpty()) {
      metadataPoller =
          new JoinMetadataPoller(
              ownership,
              joinsByKey.values().stream()
                  .collect(
                      Collectors.toMap(
                          policyJoin -> policyJoin.policy,
                          policyJoin -> policyJoin.versionHistory)),
              SystemClock.getInstance());
      getProcessingTimeService()
          .scheduleWithFixedDelay(time -> advanceJoins(), 0, TIMER_INTERVAL_MILLIS);
    }
  }

  private void advanceJoins() {
    JoinMetadataPoller.EndOffsets endOffsets =
        requireNonNull(metadataPoller).getEndOffsets().orElse(null);
    if (endOffsets == null) {
      return;
    }
    boolean isReportDue = timerFiringCount++ % TIMER_FIRINGS_PER_REPORT == 0;
    for (PolicyJoin policyJoin : joinsByKey.values()) {
      if (!policyJoin.settings.isMapped()) {
        policyJoin.advanceIdlePartitions(endOffsets);
      }
      if (isReportDue) {
        policyJoin.reportCounts();
      }
    }
  }

  @Override
  public void processElement(StreamRecord<Tuple2<String, byte[]>> element) {
    PolicyJoin policyJoin = joinsByKey.get(element.getValue().f0);
    // A checkpoint may contain in-flight records of a policy that was removed from the job.
    if (policyJoin != null) {
      policyJoin.processEvent(JoinEvent.decode(element.getValue().f1));
    }
  }

  @Override
  public void snapshotState(StateSnapshotContext context) throws Exception {
    super.snapshotState(context);
    for (Map.Entry<String, PolicyJoin> entry : joinsByKey.entrySet()) {
      setCurrentKey(entry.getKey());
      Snapshot snapshot = new Snapshot();
      entry.getValue().getStateComponents().forEach(component -> component.saveState(snapshot));
      entry.getValue().snapshotStore.storeSnapshot(snapshot);
    }
  }

  @Override
  public void close() throws Exception {
    if (metadataPoller != null) {
      metadataPoller.close();
    }
    if (diskAllocator != null) {
      joinsByKey = Map.of();
      diskAllocator.close();
    }
    super.close();
  }
}
