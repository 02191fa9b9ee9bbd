package dev.freshet.learning.rollout;

import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.StepSource;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;

/**
 * Releases a trial's episodes in the order in which they began. In the order of completion, a
 * version whose failures take long would appear better than it is while they are pending.
 *
 * <p>An episode that is abandoned, or has an intervention, counts as the lowest return so far.
 */
final class EpisodeQueue {
  /** An episode is abandoned when this many for each open one have begun since its last chunk. */
  private static final int IDLE_EPISODES_PER_OPEN_EPISODE = 256;

  /** Bounds the memory behind an episode that never ends. */
  private static final int MAX_ENTRIES = 1 << 16;

  record Outcome(String actor, boolean isCandidate, double episodeReturn) {}

  private static final class Entry {
    final String session;
    final long episode;
    final String actor;
    final boolean isCandidate;

    /** NaN while the episode is open, and if it ended with no usable return. */
    double episodeReturn = Double.NaN;

    boolean hasInterventions;

    /** The value of {@code startedCount} at the episode's last chunk. */
    long lastActivity;

    Entry(String session, long episode, String actor, boolean isCandidate) {
      this.session = session;
      this.episode = episode;
      this.actor = actor;
      this.isCandidate = isCandidate;
    }
  }

  private final Deque<Entry> entries = new ArrayDeque<>();
  private final Map<String, Entry> openBySession = new HashMap<>();

  /** The last abandoned episode of each session, whose later chunks must not count again. */
  private final Map<String, Long> abandonedBySession = new TreeMap<>();

  private long startedCount;
  private double lowestReturn = Double.POSITIVE_INFINITY;

  void addChunk(Chunk chunk, boolean isCandidate) {
    String session = chunk.origin().session();
    if (Objects.equals(abandonedBySession.get(session), chunk.episode())) {
      return;
    }
    Entry entry = openBySession.get(session);
    if (entry == null || entry.episode != chunk.episode()) {
      entry = new Entry(session, chunk.episode(), chunk.origin().actor(), isCandidate);
      entries.addLast(entry);
      openBySession.put(session, entry);
      startedCount++;
    }
    entry.lastActivity = startedCount;
    entry.hasInterventions |= chunk.getSource() != StepSource.POLICY;
    Chunk.Totals totals = chunk.ending().totals();
    if (totals != null) {
      lowestReturn = Math.min(lowestReturn, totals.reward());
      entry.episodeReturn = entry.hasInterventions ? Double.NaN : totals.reward();
      openBySession.remove(session);
    }
  }

  /** Removes and returns the oldest episode, unless it is still pending. */
  Optional<Outcome> pollOutcome() {
    Entry oldest = entries.peekFirst();
    if (oldest == null
        || Double.isInfinite(lowestReturn)
        || (isOpen(oldest) && !isAbandoned(oldest))) {
      return Optional.empty();
    }
    entries.removeFirst();
    if (openBySession.remove(oldest.session, oldest)) {
      abandonedBySession.put(oldest.session, oldest.episode);
    }
    return Optional.of(
        new Outcome(
            oldest.actor,
            oldest.isCandidate,
            Double.isNaN(oldest.episodeReturn) ? lowestReturn : oldest.episodeReturn));
  }

  private boolean isAbandoned(Entry entry) {
    return entries.size() > MAX_ENTRIES
        || startedCount - entry.lastActivity
            >= (long) IDLE_EPISODES_PER_OPEN_EPISODE * openBySession.size();
  }

  private boolean isOpen(Entry entry) {
    return entry.equals(openBySession.get(entry.session));
  }

  void writeTo(DataOutput out) throws IOException {
    out.writeDouble(lowestReturn);
    out.writeLong(startedCount);
    out.writeInt(abandonedBySession.size());
    for (Map.Entry<String, Long> abandoned : abandonedBySession.entrySet()) {
      out.writeUTF(abandoned.getKey());
      out.writeLong(abandoned.getValue());
    }
    out.writeInt(entries.size());
    for (Entry entry : entries) {
      out.writeUTF(entry.session);
      out.writeLong(entry.episode);
      out.writeUTF(entry.actor);
      out.writeBoolean(entry.isCandidate);
      out.writeDouble(entry.episodeReturn);
      out.writeBoolean(entry.hasInterventions);
      out.writeLong(entry.lastActivity);
      out.writeBoolean(isOpen(entry));
    }
  }

  void readFrom(DataInput in) throws IOException {
    lowestReturn = in.readDouble();
    startedCount = in.readLong();
    for (int count = in.readInt(); count > 0; count--) {
      abandonedBySession.put(in.readUTF(), in.readLong());
    }
    for (int count = in.readInt(); count > 0; count--) {
      Entry entry = new Entry(in.readUTF(), in.readLong(), in.readUTF(), in.readBoolean());
      entry.episodeReturn = in.readDouble();
      entry.hasInterventions = in.readBoolean();
      entry.lastActivity = in.readLong();
      entries.addLast(entry);
      if (in.readBoolean()) {
        openBySession.put(entry.session, entry);
      }
    }
  }
}
