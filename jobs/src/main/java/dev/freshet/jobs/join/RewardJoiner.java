package dev.freshet.jobs.join;

import com.carrotsearch.hppc.LongArrayList;
import dev.freshet.jobs.join.EventLog.Entry;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.config.JoinSettings;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.JoinCounts;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Joins one policy's decisions to their rewards, given events in arrival order. The horizon is
 * {@code join.window} plus {@code join.grace}. Every decision is finalized one horizon after its
 * event time, whether or not it has a reward, so the output order is not biased toward rewarded
 * decisions. Events are retained for two horizons. The output is a deterministic function of the
 * events; this class uses neither Flink nor Kafka.
 *
 * <p>The horizon may change at a restore. It then applies to the decisions that are still pending.
 *
 * <p>The decisions of an existing topic may be out of order within their partition. Their horizon
 * starts when they arrive, so that they are finalized in the order of their sequence numbers.
 */
public final class RewardJoiner implements Saveable {
  /** Persisted in checkpoints; do not change. */
  private static final String SECTION = "join";

  private static final int FORMAT_VERSION = 2;
  private static final double MEAN_REWARD_WINDOW = 10_000;

  private final JoinSettings settings;
  private final long horizonMillis;
  private final Output output;

  private final EventLog log;

  /**
   * The decisions that are not yet finalized, by the start of their horizon. Rebuilt on restore.
   */
  private final PositionQueue pendingDecisions;

  /** Null unless the decisions are from an existing topic. */
  private final @Nullable DecisionSequencer sequencer;

  private JoinCounts counts = new JoinCounts();
  private long watermark;

  /**
   * Every horizon that started before this time has ended. It follows the watermark by one horizon
   * but never decreases, so a longer horizon cannot reopen a decision or an orphaned reward.
   */
  private long horizonCutoff = Long.MIN_VALUE;

  /** Rewards before this position have been matched to a decision or counted as orphaned. */
  private long unmatchedRewardOffset;

  /** The longest time by which a reward of a decision of format version 1 precedes it. */
  private long version1RewardLeadMillis;

  /** Receives the results of the join. */
  public interface Output {
    /** Receives a decision, with a reward for each of its positions. */
    void emitFinalizedDecision(byte[] chunk, double[] rewards);

    /**
     * Receives a decision that arrived after its horizon, when its rewards may already be counted
     * as orphaned, or more than a horizon early, when they cannot have been read yet.
     */
    void rejectOverdueDecision(JoinEvent decision);
  }

  /** Creates a joiner whose state is on the heap, regardless of {@code join.storage}. */
  public RewardJoiner(JoinSettings settings, Output output) {
    this(settings, PageAllocator.HEAP, output);
  }

  RewardJoiner(JoinSettings settings, PageAllocator allocator, Output output) {
    this.settings = settings;
    this.output = output;
    horizonMillis = settings.getFinalizationDelayMillis();
    log = new EventLog(allocator);
    pendingDecisions = new PositionQueue(allocator);
    sequencer = settings.decisions() == null ? null : new DecisionSequencer();
  }

  public void processEvent(JoinEvent event) {
    advanceWatermark(event.arrivalTime());
    switch (event.kind()) {
      case DECISION -> processDecision(event);
      case REWARD -> processReward(event);
      case REFUSED, GAP -> counts.setRefused(counts.getRefused() + event.recordCount());
      case PASSED -> {}
    }
  }

  private void processDecision(JoinEvent event) {
    counts.setDecisions(counts.getDecisions() + 1);
    if (log.findDecision(event.id()) != null) {
      counts.setRepeated(counts.getRepeated() + 1);
      return;
    }
    // An overdue decision also takes a sequence number, because it may be on time after a restore.
    byte[] chunk = sequencer == null ? event.body() : sequencer.assignSequence(event);
    if (event.eventTime() < horizonCutoff || event.eventTime() > watermark + horizonMillis) {
      counts.setOverdue(counts.getOverdue() + 1);
      output.rejectOverdueDecision(event);
    } else {
      pendingDecisions.addPosition(
          getHorizonStart(event.eventTime(), watermark),
          log.appendDecision(event, chunk, watermark, horizonCutoff));
      counts.setPending(counts.getPending() + 1);
    }
  }

  private long getHorizonStart(long eventTime, long arrivalTime) {
    return sequencer == null ? Math.min(eventTime, arrivalTime) : arrivalTime;
  }

  private boolean isPending(Entry decision) {
    return getHorizonStart(decision.time(), decision.arrivalTime()) >= horizonCutoff;
  }

  private void processReward(JoinEvent event) {
    counts.setRewards(counts.getRewards() + 1);
    Entry decision = log.findDecision(event.id());
    if (decision != null && (decision.time() < horizonCutoff || !isPending(decision))) {
      counts.setLate(counts.getLate() + 1);
    } else {
      log.appendReward(event, decision, watermark, horizonCutoff);
    }
  }

  /**
   * Finalizes decisions and expires entries, given that no later event has an arrival time before
   * {@code time}.
   */
  public void advanceWatermark(long time) {
    watermark = Math.max(watermark, time);
    if (watermark - horizonMillis <= horizonCutoff) {
      return;
    }
    horizonCutoff = watermark - horizonMillis;
    while (pendingDecisions.getFirstTime() < horizonCutoff) {
      finalizeDecision(log.readEntry(pendingDecisions.removeFirst()));
    }
    unmatchedRewardOffset =
        log.visitEntries(
            unmatchedRewardOffset,
            entry -> {
              if (entry.arrivalTime() >= horizonCutoff) {
                return false;
              }
              if (entry.isEarlyReward() && log.findDecision(entry.id()) == null) {
                counts.setOrphaned(counts.getOrphaned() + 1);
              }
              return true;
            });
    log.expireBodies(horizonCutoff);
    log.expireEntries(horizonCutoff - horizonMillis, this::isEarlyRewardOfPendingDecision);
  }

  /** Such a reward can be two horizons old only after the horizon was shortened. */
  private boolean isEarlyRewardOfPendingDecision(Entry entry) {
    Entry decision = entry.isEarlyReward() ? log.findDecision(entry.id()) : null;
    return decision != null && isPending(decision) && isRewardOf(decision, entry);
  }

  /** Returns false for a reward that was already counted when {@code decision} arrived. */
  private boolean isRewardOf(Entry decision, Entry reward) {
    if (!reward.isEarlyReward()) {
      return reward.decisionPosition() == decision.position();
    }
    return reward.arrivalTime()
        >= (decision.horizonCutoff() == EventLog.UNKNOWN_CUTOFF
            ? decision.arrivalTime() - version1RewardLeadMillis
            : decision.horizonCutoff());
  }

  private void finalizeDecision(Entry decision) {
    Deque<Entry> rewards = log.findRewards(decision.id());
    rewards.removeIf(reward -> !isRewardOf(decision, reward));
    double[] positionRewards = new double[1 + (int) decision.value()];
    Arrays.fill(positionRewards, settings.defaultReward());
    boolean isRewarded = false;
    for (int position = 0; position < positionRewards.length && !rewards.isEmpty(); position++) {
      Collection<Entry> selected = selectRewards(decision, removeRewardsAt(position, rewards));
      if (!selected.isEmpty()) {
        isRewarded = true;
        positionRewards[position] = 0;
      }
      for (Entry reward : selected) {
        positionRewards[position] += reward.value();
      }
    }
    // The remaining rewards name positions that the decision does not have.
    counts.setSurplus(counts.getSurplus() + rewards.size());
    counts.setPending(counts.getPending() - 1);
    counts.setJoined(counts.getJoined() + (isRewarded ? 1 : 0));
    counts.setDefaulted(counts.getDefaulted() + (isRewarded ? 0 : 1));
    double reward =
        positionRewards.length == 1 ? positionRewards[0] : Arrays.stream(positionRewards).sum();
    counts.setMeanReward(
        counts.getMeanReward()
            + (reward - counts.getMeanReward())
                / Math.min(
                    MEAN_REWARD_WINDOW, (double) (counts.getJoined() + counts.getDefaulted())));
    output.emitFinalizedDecision(log.readBody(decision), positionRewards);
  }

  private static List<Entry> removeRewardsAt(int rankedPosition, Deque<Entry> rewards) {
    List<Entry> removed = new ArrayList<>(1);
    rewards.removeIf(reward -> reward.rankedPosition() == rankedPosition && removed.add(reward));
    return removed;
  }

  /**
   * Returns the rewards that apply to {@code decision}, and counts each reward as matched, surplus
   * or late.
   */
  private Collection<Entry> selectRewards(Entry decision, Collection<Entry> rewards) {
    List<Entry> distinct = new ArrayList<>(1);
    Map<Long, List<JoinKey>> keysByHash = new HashMap<>(2);
    long onTimeCount = 0;
    for (Entry reward : rewards) {
      if (reward.time() > decision.time() + settings.window()) {
        counts.setLate(counts.getLate() + 1);
      } else {
        onTimeCount++;
        List<JoinKey> keys =
            keysByHash.computeIfAbsent(reward.key().hash(), hash -> new ArrayList<>(1));
        if (keys.stream().noneMatch(reward.key()::matches)) {
          keys.add(reward.key());
          distinct.add(reward);
        }
      }
    }
    Collection<Entry> selectedRewards =
        settings.sum() || distinct.isEmpty()
            ? distinct
            : List.of(Collections.min(distinct, Comparator.comparingLong(Entry::time)));
    counts.setMatched(counts.getMatched() + selectedRewards.size());
    counts.setSurplus(counts.getSurplus() + onTimeCount - selectedRewards.size());
    return selectedRewards;
  }

  long getWatermark() {
    return watermark;
  }

  /** Returns the counters. The result is mutable, and valid until the next event. */
  public JoinCounts getCounts() {
    counts.setWaiting(
        counts.getRewards()
            - counts.getMatched()
            - counts.getSurplus()
            - counts.getLate()
            - counts.getOrphaned());
    return counts;
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        FORMAT_VERSION,
        out -> {
          out.writeLong(watermark);
          out.writeLong(log.getRetentionOffset());
          out.writeLong(unmatchedRewardOffset);
          Snapshot.writeBytes(out, AvroCodec.JOIN_COUNTS.encode(getCounts()));
          out.writeLong(horizonCutoff);
          out.writeLong(version1RewardLeadMillis);
        });
    log.saveState(snapshot);
    if (sequencer != null) {
      sequencer.saveState(snapshot);
    }
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        SECTION,
        FORMAT_VERSION,
        in -> {
          watermark = in.readLong();
          log.restoreState(snapshot, in.readLong());
          unmatchedRewardOffset = in.readLong();
          counts = AvroCodec.JOIN_COUNTS.decode(Snapshot.readBytes(in));
          if (in.getFormatVersion() == 1) {
            rebuildPendingDecisions();
            inferVersion1Cutoff();
            inferVersion1RewardLead();
          } else {
            horizonCutoff = in.readLong();
            version1RewardLeadMillis = in.readLong();
            rebuildPendingDecisions();
          }
        });
    if (sequencer != null) {
      sequencer.restoreState(snapshot);
    }
  }

  private void rebuildPendingDecisions() {
    log.forEachEntry(entry -> {
      if (entry.isDecision() && isPending(entry)) {
        pendingDecisions.addPosition(
            getHorizonStart(entry.time(), entry.arrivalTime()), entry.position());
      }
    });
  }

  /**
   * Format version 1 stores neither its horizon nor its cutoff, and the configured horizon may
   * differ. The cutoff follows the last finalized decision and the last entry that was checked for
   * being orphaned.
   */
  private void inferVersion1Cutoff() {
    while (pendingDecisions.getSize() > counts.getPending()) {
      horizonCutoff = pendingDecisions.getFirstTime() + 1;
      pendingDecisions.removeFirst();
    }
    log.forEachEntry(entry -> {
      if (entry.position() < unmatchedRewardOffset) {
        horizonCutoff = Math.max(horizonCutoff, entry.arrivalTime() + 1);
      }
    });
  }

  /**
   * Finds the lead that separates the waiting rewards of pending decisions from those that were
   * orphaned before their decision arrived. The waiting ones have the shortest leads, and the
   * counters give their number.
   */
  private void inferVersion1RewardLead() {
    LongArrayList leadMillis = new LongArrayList();
    log.forEachEntry(entry -> {
      Entry decision = entry.isDecision() ? null : log.findDecision(entry.id());
      if (decision != null && isPending(decision)) {
        leadMillis.add(Math.max(0, decision.arrivalTime() - entry.arrivalTime()));
      } else if (decision == null
          && entry.isEarlyReward()
          && entry.position() >= unmatchedRewardOffset) {
        // This reward waits for its decision.
        leadMillis.add(0);
      }
    });
    long[] sortedLeads = leadMillis.toArray();
    Arrays.sort(sortedLeads);
    int waitingCount = (int) Math.min(sortedLeads.length, getCounts().getWaiting());
    version1RewardLeadMillis = waitingCount == 0 ? 0 : sortedLeads[waitingCount - 1];
  }
}
