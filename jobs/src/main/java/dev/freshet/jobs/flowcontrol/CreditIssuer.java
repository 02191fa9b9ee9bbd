package dev.freshet.jobs.flowcontrol;

import static java.util.Objects.requireNonNullElse;

import dev.freshet.learning.Learner;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.SequenceTracker;
import dev.freshet.schemas.util.LruMap;
import dev.freshet.schemas.wire.Credit;
import dev.freshet.schemas.wire.Mode;
import java.util.EnumSet;
import java.util.Map;
import java.util.Optional;

/**
 * Issues the credits that limit how far flow-controlled actors run ahead of one learner. All limits
 * are repeated at each heartbeat. It never modifies the learner, and is not checkpointed.
 */
public final class CreditIssuer {
  static final long HEARTBEAT_INTERVAL_NANOS = 1_000_000_000;

  private final Learner learner;
  private final FlowControlStrategy strategy;

  private final Map<String, Long> processedStepsBySession =
      new LruMap<>(SequenceTracker.MAX_SESSIONS);

  private final Map<String, Long> processedStepsByGroup =
      new LruMap<>(SequenceTracker.MAX_SESSIONS);
  private long lastBusyNanos;
  private long lastHeartbeatNanos;

  public CreditIssuer(Learner learner, long nowNanos) {
    this.learner = learner;
    learner.getSessionIds().forEach(this::updateProcessedSteps);
    strategy =
        learner.getConfig().staleness().flowControlLag().isPresent()
            ? new LagBoundedFlowControl(learner)
            : new ThroughputFlowControl(learner, processedStepsByGroup);
    lastBusyNanos = nowNanos;
    lastHeartbeatNanos = nowNanos - HEARTBEAT_INTERVAL_NANOS;
  }

  /**
   * Sessions whose ids have the same prefix before a slash are driven by one thread, and share one
   * limit.
   */
  private static String getGroupName(String session) {
    int slashIndex = session.indexOf('/');
    return slashIndex < 0 ? session : session.substring(0, slashIndex);
  }

  private long updateProcessedSteps(String session) {
    long processedSteps = learner.getProcessedSequence(session);
    return processedStepsByGroup.merge(
        getGroupName(session),
        processedSteps
            - requireNonNullElse(processedStepsBySession.put(session, processedSteps), 0L),
        Long::sum);
  }

  public long getMaxUnpublishedVersions() {
    return strategy.getMaxUnpublishedVersions();
  }

  public void recordChunk(Chunk chunk, long nowNanos) {
    if (isShadow()) {
      return;
    }
    String session = chunk.origin().session();
    strategy.recordChunk(getGroupName(session), updateProcessedSteps(session), chunk, nowNanos);
    lastBusyNanos = nowNanos;
  }

  public void recordUpdate(long durationNanos, long nowNanos) {
    strategy.recordUpdate(durationNanos);
    lastBusyNanos = nowNanos;
  }

  /** Returns whether a credit should be published now rather than at the next timer firing. */
  public boolean requiresFlush(long publishedVersion) {
    return !isShadow() && strategy.requiresFlush(publishedVersion);
  }

  /** A shadow has no actors, and issues no credits. */
  private boolean isShadow() {
    return learner.getConfig().general().isShadow();
  }

  /** Makes the next {@link #pollCredit} return a heartbeat. */
  public void requestHeartbeat(long nowNanos) {
    lastHeartbeatNanos = nowNanos - HEARTBEAT_INTERVAL_NANOS;
  }

  /** Returns the credit to publish, or empty if no limit has changed and no heartbeat is due. */
  public Optional<Credit> pollCredit(long publishedVersion, long nowNanos) {
    if (isShadow()) {
      return Optional.empty();
    }
    boolean stopped =
        EnumSet.of(Mode.FINISHING, Mode.STOPPED, Mode.ENDED).contains(learner.getMode());
    boolean open = !stopped && learner.getMode() != Mode.PAUSED;
    lastBusyNanos = open ? lastBusyNanos : nowNanos;
    boolean heartbeat = nowNanos - lastHeartbeatNanos >= HEARTBEAT_INTERVAL_NANOS;
    boolean starved = heartbeat && nowNanos - lastBusyNanos >= HEARTBEAT_INTERVAL_NANOS;
    lastHeartbeatNanos = heartbeat ? nowNanos : lastHeartbeatNanos;
    Map<String, Long> limits =
        strategy.computeStepLimits(publishedVersion, heartbeat, starved, nowNanos);
    long requiredVersion =
        learner.getConfig().staleness().flowControlDisabled() ? 0 : publishedVersion;
    if (!heartbeat && limits.isEmpty()) {
      return Optional.empty();
    }
    String policy = learner.getConfig().general().policy();
    return Optional.of(new Credit(policy, open, requiredVersion, starved, stopped, limits));
  }
}
