package dev.freshet.jobs.flowcontrol;

import dev.freshet.learning.Learner;
import dev.freshet.schemas.chunk.Chunk;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * Grants only the steps that the learner can process while their policy lag is at most {@code
 * actors.pace}. If the learner becomes idle, the groups with unused credit are removed and their
 * credit is redistributed.
 */
final class LagBoundedFlowControl implements FlowControlStrategy {
  private static final long MAX_CAPACITY_STEPS = 1 << 17;

  private final Learner learner;

  /** Ordered from the least to the most recent grant. */
  private final Map<String, GroupState> groups = new LinkedHashMap<>();

  private boolean changed;
  private long lastPublishedVersion = -1;

  private static final class GroupState {
    long processedSteps;
    long limit;

    /** A lower bound on the policy version of the group's outstanding steps. */
    long minVersion;

    long getOutstandingSteps() {
      return Math.max(0, limit - processedSteps);
    }
  }

  LagBoundedFlowControl(Learner learner) {
    this.learner = learner;
  }

  private long getMaxLag() {
    return learner.getConfig().staleness().flowControlLag().orElseThrow();
  }

  @Override
  public long getMaxUnpublishedVersions() {
    return Math.max(1, getMaxLag() / 4);
  }

  @Override
  public void recordChunk(String name, long processedSteps, Chunk chunk, long nowNanos) {
    GroupState group = groups.computeIfAbsent(name, key -> new GroupState());
    group.processedSteps = processedSteps;
    group.minVersion = Math.max(group.minVersion, chunk.version().orElse(0));
    changed |= group.getOutstandingSteps() == 0;
  }

  @Override
  public boolean requiresFlush(long publishedVersion) {
    return changed || publishedVersion != lastPublishedVersion;
  }

  @Override
  public Map<String, Long> computeStepLimits(
      long publishedVersion, boolean heartbeat, boolean idle, long nowNanos) {
    if (idle) {
      groups.values().removeIf(group -> group.getOutstandingSteps() > 0);
    }
    changed = false;
    lastPublishedVersion = publishedVersion;
    Map<String, Long> limits = new HashMap<>();
    long capacity = computeCapacity(publishedVersion);
    long capacityPerGroup = (capacity + groups.size() - 1) / Math.max(1, groups.size());
    long remainingCapacity =
        capacity - groups.values().stream().mapToLong(GroupState::getOutstandingSteps).sum();
    for (Map.Entry<String, GroupState> entry : groups.entrySet()) {
      GroupState group = entry.getValue();
      long grantedSteps =
          Math.min(remainingCapacity, capacityPerGroup - group.getOutstandingSteps());
      if (grantedSteps > 0) {
        group.minVersion = group.getOutstandingSteps() == 0 ? publishedVersion : group.minVersion;
        group.limit = group.processedSteps + group.getOutstandingSteps() + grantedSteps;
        remainingCapacity -= grantedSteps;
        limits.put(entry.getKey(), group.limit);
      }
    }
    limits.keySet().forEach(name -> groups.put(name, groups.remove(name)));
    if (heartbeat) {
      groups.forEach((name, group) -> limits.put(name, group.limit));
    }
    return limits;
  }

  /**
   * Returns how many steps the learner can process before the oldest version in use exceeds the
   * maximum lag.
   */
  private long computeCapacity(long publishedVersion) {
    long oldestVersion =
        groups.values().stream()
            .filter(group -> group.getOutstandingSteps() > 0)
            .mapToLong(group -> group.minVersion)
            .reduce(publishedVersion, Math::min);
    long remainingUpdates = oldestVersion + getMaxLag() - learner.getServingVersion();
    return remainingUpdates < 0
        ? 0
        : Math.min(MAX_CAPACITY_STEPS, learner.getStepsRequiredFor(remainingUpdates + 1));
  }
}
