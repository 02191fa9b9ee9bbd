package dev.freshet.jobs.flowcontrol;

import static java.util.Objects.requireNonNullElseGet;

import dev.freshet.learning.Learner;
import dev.freshet.schemas.chunk.Chunk;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * Grants enough in-flight steps to keep the learner busy, and few enough that they do not arrive
 * stale.
 *
 * <p>Each credit, with the chunk that answers it, costs four Kafka requests. A busy learner
 * therefore raises the limits only when half of a window has been processed.
 */
final class ThroughputFlowControl implements FlowControlStrategy {
  /** The update time that in-flight steps should cover: several Kafka round trips. */
  private static final double TARGET_BACKLOG_NANOS = 100e6;

  private static final long GROUP_TIMEOUT_NANOS = 5 * CreditIssuer.HEARTBEAT_INTERVAL_NANOS;
  private static final int MIN_UPDATE_BUDGET = 128;
  private static final int MAX_IN_FLIGHT_STEPS = 1 << 16;

  private final Learner learner;
  private final Map<String, Long> changedGroups;

  /** Ordered from the least to the most recently seen group. */
  private final Map<String, GroupActivity> activeGroups = new LinkedHashMap<>();

  private double meanUpdateNanos = TARGET_BACKLOG_NANOS / MIN_UPDATE_BUDGET;
  private long unreportedSteps;

  /** Whether a group has processed half of its window, or has no limit yet. */
  private boolean hasDepletedGroup;

  private static final class GroupActivity {
    long processedSteps;
    long lastSeenNanos;

    /** The processed step count at which the group has used half of its last window. */
    long renewalSteps;
  }

  /**
   * Creates a policy whose first limits include every group in {@code processedSteps}, because a
   * restored learner may have processed fewer steps than the limits that actors last received
   * assumed.
   */
  ThroughputFlowControl(Learner learner, Map<String, Long> processedSteps) {
    this.learner = learner;
    changedGroups = new HashMap<>(processedSteps);
  }

  /** Returns the maximum number of updates that in-flight steps may add to the update budget. */
  private long getMaxInFlightUpdates() {
    return Math.max(
        MIN_UPDATE_BUDGET, learner.getConfig().staleness().maxLag().orElse(Long.MAX_VALUE) / 4);
  }

  @Override
  public long getMaxUnpublishedVersions() {
    return getMaxInFlightUpdates() / 2;
  }

  @Override
  public void recordChunk(String group, long processedSteps, Chunk chunk, long nowNanos) {
    changedGroups.put(group, processedSteps);
    GroupActivity activity = requireNonNullElseGet(activeGroups.remove(group), GroupActivity::new);
    activity.processedSteps = processedSteps;
    activity.lastSeenNanos = nowNanos;
    activeGroups.put(group, activity);
    hasDepletedGroup |= processedSteps >= activity.renewalSteps;
    unreportedSteps += chunk.steps();
  }

  @Override
  public void recordUpdate(long durationNanos) {
    meanUpdateNanos += (durationNanos - meanUpdateNanos) / 16;
  }

  @Override
  public boolean requiresFlush(long publishedVersion) {
    return unreportedSteps * 2 >= Math.max(1, getMaxInFlightSteps());
  }

  @Override
  public Map<String, Long> computeStepLimits(
      long publishedVersion, boolean heartbeat, boolean idle, long nowNanos) {
    if (!heartbeat
        && !hasDepletedGroup
        && !requiresFlush(publishedVersion)
        && learner.hasPendingUpdates()) {
      return new HashMap<>();
    }
    Iterator<GroupActivity> activities = activeGroups.values().iterator();
    while (activities.hasNext()
        && nowNanos - activities.next().lastSeenNanos > GROUP_TIMEOUT_NANOS) {
      activities.remove();
    }
    if (heartbeat) {
      activeGroups.forEach((group, activity) -> changedGroups.put(group, activity.processedSteps));
    }
    long window =
        learner.getConfig().staleness().flowControlDisabled()
            ? Long.MAX_VALUE / 2
            : Math.max(1, getMaxInFlightSteps() / Math.max(1, activeGroups.size()));
    Map<String, Long> limits = new HashMap<>(changedGroups);
    limits.replaceAll((group, processedSteps) -> processedSteps + window);
    changedGroups.forEach((group, processedSteps) -> {
      GroupActivity activity = activeGroups.get(group);
      if (activity != null) {
        activity.renewalSteps = processedSteps + (window + 1) / 2;
      }
    });
    changedGroups.clear();
    hasDepletedGroup = false;
    unreportedSteps = 0;
    return limits;
  }

  /** Returns the maximum number of in-flight steps, summed over all groups. */
  private int getMaxInFlightSteps() {
    double updates =
        Math.min(
            (double) getMaxInFlightUpdates(), Math.max(4, TARGET_BACKLOG_NANOS / meanUpdateNanos));
    return (int) Math.min(MAX_IN_FLIGHT_STEPS, updates / learner.getConfig().getUpdatesPerStep());
  }
}
