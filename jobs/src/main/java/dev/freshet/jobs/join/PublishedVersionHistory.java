package dev.freshet.jobs.join;

import dev.freshet.schemas.decision.DecisionRecord;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Progress;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/** The publication times of a policy's versions. Thread-safe. */
final class PublishedVersionHistory implements Saveable {
  /** Persisted in checkpoints; do not change. */
  private static final String SECTION = "versions";

  private static final int MAX_ENTRIES = 1 << 16;

  private final NavigableMap<Long, Long> versionsByTime = new TreeMap<>();

  /** Makes the entries cover two horizons, which is the greatest age of a pending decision. */
  private final long minIntervalMillis;

  PublishedVersionHistory(long horizonMillis) {
    minIntervalMillis = 2 * horizonMillis / MAX_ENTRIES;
  }

  synchronized void recordProgress(Progress progress) {
    if (versionsByTime.isEmpty()
        || (versionsByTime.lastEntry().getValue() != progress.getPublished()
            && progress.getTime() - versionsByTime.lastKey() >= minIntervalMillis)) {
      versionsByTime.put(progress.getTime(), progress.getPublished());
    }
    if (versionsByTime.size() > MAX_ENTRIES) {
      versionsByTime.pollFirstEntry();
    }
  }

  /**
   * Returns the version that was published at the time of {@code decision} minus the version that
   * made it, or 0 if the decision predates this history.
   */
  synchronized long getLag(DecisionRecord decision) {
    Map.Entry<Long, Long> published = versionsByTime.floorEntry(decision.getTimestamp());
    return published == null
        ? 0
        : Math.max(0, published.getValue() - decision.chunk().version().orElse(Long.MAX_VALUE));
  }

  @Override
  public synchronized void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeInt(versionsByTime.size());
          for (Map.Entry<Long, Long> version : versionsByTime.entrySet()) {
            out.writeLong(version.getKey());
            out.writeLong(version.getValue());
          }
        });
  }

  @Override
  public synchronized void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          for (int count = in.readInt(); count > 0; count--) {
            versionsByTime.put(in.readLong(), in.readLong());
          }
        });
  }
}
