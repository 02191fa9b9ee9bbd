package dev.freshet.jobs.reporting;

import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.util.LruMap;
import dev.freshet.schemas.wire.ActorVitals;
import dev.freshet.schemas.wire.LedgerCounts;
import dev.freshet.schemas.wire.Vitals;
import java.util.ArrayList;
import java.util.Map;

/**
 * Tracks per-actor throughput and policy lag, and the fraction of stale steps. Not checkpointed.
 */
final class ActorStatsTracker {
  private static final int MAX_ACTORS = 1024;
  private static final long ACTOR_EXPIRY_MILLIS = 3_600_000;

  /** The time constant of the exponentially weighted rates. */
  private static final double DECAY_TIME_MILLIS = 2_000;

  /** Ordered from the least to the most recently seen actor. */
  private final Map<String, ActorStats> statsByActor = new LruMap<>(MAX_ACTORS);

  private double meanRecordBytes;
  private double decayedSteps;
  private double decayedStaleSteps;
  private LedgerCounts previousCounts;
  private long previousReportMillis;

  private static final class ActorStats {
    double decayedSteps;
    double decayedMillis;
    long newSteps;
    long lag;
    long lastSeenMillis;
  }

  ActorStatsTracker(LedgerCounts initialCounts, long nowMillis) {
    previousCounts = initialCounts;
    previousReportMillis = nowMillis;
  }

  void recordChunk(Chunk chunk, int recordBytes, long version, long nowMillis) {
    ActorStats stats =
        statsByActor.computeIfAbsent(chunk.origin().actor(), actor -> new ActorStats());
    stats.newSteps += chunk.steps();
    stats.lag = chunk.getPolicyLag(version);
    stats.lastSeenMillis = nowMillis;
    meanRecordBytes =
        meanRecordBytes == 0 ? recordBytes : meanRecordBytes + (recordBytes - meanRecordBytes) / 64;
  }

  void populateVitals(Vitals vitals, LedgerCounts counts, long nowMillis) {
    double elapsedMillis = (double) Math.max(0, nowMillis - previousReportMillis);
    double decayFactor = Math.exp(-elapsedMillis / DECAY_TIME_MILLIS);
    decayedSteps =
        decayedSteps * decayFactor + (double) (counts.getReceived() - previousCounts.getReceived());
    decayedStaleSteps =
        decayedStaleSteps * decayFactor + (double) (counts.getStale() - previousCounts.getStale());
    previousCounts = counts;
    previousReportMillis = nowMillis;
    vitals.setStaleShare(decayedStaleSteps / Math.max(1, decayedSteps));
    vitals.setRecordBytes(meanRecordBytes);

    statsByActor.values().removeIf(stats -> nowMillis - stats.lastSeenMillis > ACTOR_EXPIRY_MILLIS);
    vitals.setActors(new ArrayList<>());
    statsByActor.forEach((name, stats) -> {
      stats.decayedSteps = stats.decayedSteps * decayFactor + (double) stats.newSteps;
      stats.decayedMillis = stats.decayedMillis * decayFactor + elapsedMillis;
      stats.newSteps = 0;
      vitals
          .getActors()
          .add(
              new ActorVitals(
                  name,
                  1000 * stats.decayedSteps / Math.max(1, stats.decayedMillis),
                  stats.lag,
                  stats.lastSeenMillis));
    });
  }
}
