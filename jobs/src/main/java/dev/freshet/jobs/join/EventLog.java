package dev.freshet.jobs.join;

import static dev.freshet.jobs.join.PagedLog.NO_POSITION;

import dev.freshet.schemas.state.Snapshot;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The decisions and rewards that a join retains, in arrival order and indexed by decision id. The
 * entries whose ids have the same hash form a linked list, from the latest to the earliest. The
 * index is not saved, and is rebuilt on restore.
 */
final class EventLog {
  // These section names are persisted in checkpoints; do not change them.
  private static final String ENTRIES_SECTION = "notes";
  private static final String BODIES_SECTION = "bodies";

  /** The size of an entry of format version 1, which is the prefix of every later entry. */
  private static final int VERSION_1_BYTES = 7 * Long.BYTES;

  /** The {@link Entry#horizonCutoff} of an entry of format version 1. */
  static final long UNKNOWN_CUTOFF = Long.MIN_VALUE;

  private final PagedLog entries;
  private final PagedLog bodies;
  private final PositionIndex latestPositionByHash;

  /** Entries before this position have expired. */
  private long retentionOffset;

  /**
   * A retained decision or reward.
   *
   * @param endPosition the exclusive end of this entry
   * @param key for a reward, its deduplication key; for a decision, its hash is the body's position
   * @param previousPosition the position of the previous entry whose id has the same hash
   * @param decisionPosition the position of the decision with the same id, if it had arrived
   * @param horizonCutoff the join's cutoff when this entry arrived
   * @param rankedPosition for a reward, the position of the ranking that it is for
   */
  record Entry(
      long position,
      long endPosition,
      JoinKey id,
      long arrivalTime,
      long time,
      double value,
      JoinKey key,
      long previousPosition,
      long decisionPosition,
      long horizonCutoff,
      int rankedPosition) {
    boolean isDecision() {
      return decisionPosition == position;
    }

    /** Returns whether this is a reward whose decision had not arrived before it. */
    boolean isEarlyReward() {
      return decisionPosition == NO_POSITION;
    }
  }

  EventLog(PageAllocator allocator) {
    entries = new PagedLog(ENTRIES_SECTION, allocator);
    bodies = new PagedLog(BODIES_SECTION, allocator);
    latestPositionByHash = new PositionIndex(allocator);
  }

  /** Stores {@code decision} with the opaque bytes of {@code body}, and returns its position. */
  long appendDecision(JoinEvent decision, byte[] body, long arrivalTime, long horizonCutoff) {
    long bodyPosition = bodies.allocateRecord(arrivalTime, body.length);
    bodies.getRecord(bodyPosition).put(body);
    JoinKey key = JoinKey.fromHash(bodyPosition);
    long position = allocateEntry(decision, key, arrivalTime);
    writeEntry(position, decision, key, position, arrivalTime, horizonCutoff);
    return position;
  }

  void appendReward(
      JoinEvent reward, @Nullable Entry decision, long arrivalTime, long horizonCutoff) {
    writeEntry(
        allocateEntry(reward, reward.key(), arrivalTime),
        reward,
        reward.key(),
        decision == null ? NO_POSITION : decision.position(),
        arrivalTime,
        horizonCutoff);
  }

  private long allocateEntry(JoinEvent event, JoinKey key, long arrivalTime) {
    return entries.allocateRecord(
        arrivalTime,
        VERSION_1_BYTES
            + Long.BYTES
            + Byte.BYTES
            + event.id().getEncodedTextBytes()
            + key.getEncodedTextBytes());
  }

  private void writeEntry(
      long position,
      JoinEvent event,
      JoinKey key,
      long decisionPosition,
      long arrivalTime,
      long horizonCutoff) {
    ByteBuffer out =
        entries
            .getRecord(position)
            .putLong(event.id().hash())
            .putLong(arrivalTime)
            .putLong(event.eventTime())
            .putDouble(event.value())
            .putLong(key.hash())
            .putLong(latestPositionByHash.putPosition(event.id().hash(), position))
            .putLong(decisionPosition)
            .putLong(horizonCutoff);
    event.id().writeText(out);
    key.writeText(out);
    out.put(event.getRankedPosition());
  }

  Entry readEntry(long position) {
    ByteBuffer in = entries.getRecord(position);
    long idHash = in.getLong();
    long arrivalTime = in.getLong();
    long time = in.getLong();
    double value = in.getDouble();
    long keyHash = in.getLong();
    long previousPosition = in.getLong();
    long decisionPosition = in.getLong();
    boolean isVersion1 = !in.hasRemaining();
    long horizonCutoff = isVersion1 ? UNKNOWN_CUTOFF : in.getLong();
    return new Entry(
        position,
        PagedLog.getEndPosition(position, in.capacity()),
        isVersion1 ? JoinKey.fromHash(idHash) : JoinKey.readText(idHash, in),
        arrivalTime,
        time,
        value,
        isVersion1 ? JoinKey.fromHash(keyHash) : JoinKey.readText(keyHash, in),
        previousPosition,
        decisionPosition,
        horizonCutoff,
        isVersion1 ? 0 : in.get());
  }

  byte[] readBody(Entry decision) {
    ByteBuffer record = bodies.getRecord(decision.key().hash());
    byte[] body = new byte[record.capacity()];
    record.get(body);
    return body;
  }

  /** Returns the retained decision with {@code id}, or null. */
  @Nullable Entry findDecision(JoinKey id) {
    for (long position = latestPositionByHash.getPosition(id.hash());
        position >= retentionOffset; ) {
      Entry entry = readEntry(position);
      if (entry.id().matches(id)) {
        if (entry.isDecision()) {
          return entry;
        }
        return entry.decisionPosition() < retentionOffset
            ? null
            : readEntry(entry.decisionPosition());
      }
      position = entry.previousPosition();
    }
    return null;
  }

  /** Returns the retained rewards with {@code id}, in arrival order. */
  Deque<Entry> findRewards(JoinKey id) {
    Deque<Entry> rewards = new ArrayDeque<>(1);
    for (long position = latestPositionByHash.getPosition(id.hash());
        position >= retentionOffset; ) {
      Entry entry = readEntry(position);
      if (!entry.isDecision() && entry.id().matches(id)) {
        rewards.addFirst(entry);
      }
      position = entry.previousPosition();
    }
    return rewards;
  }

  /**
   * Passes the entries from {@code startPosition} to {@code visitor}, until it returns false.
   *
   * @return the position at which to resume, which precedes the entry that was rejected
   */
  long visitEntries(long startPosition, Predicate<Entry> visitor) {
    long resumePosition = startPosition;
    for (long position = entries.findRecordAtOrAfter(resumePosition);
        position != NO_POSITION;
        position = entries.findRecordAtOrAfter(resumePosition)) {
      Entry entry = readEntry(position);
      if (!visitor.test(entry)) {
        break;
      }
      resumePosition = entry.endPosition();
    }
    return resumePosition;
  }

  void forEachEntry(Consumer<Entry> action) {
    visitEntries(
        retentionOffset,
        entry -> {
          action.accept(entry);
          return true;
        });
  }

  /** Expires the entries that arrived before {@code time}, up to the first that is in use. */
  void expireEntries(long time, Predicate<Entry> isInUse) {
    retentionOffset =
        visitEntries(
            retentionOffset,
            entry -> {
              if (entry.arrivalTime() >= time || isInUse.test(entry)) {
                return false;
              }
              latestPositionByHash.removePosition(entry.id().hash(), entry.position());
              return true;
            });
    long firstPosition = entries.findRecordAtOrAfter(retentionOffset);
    entries.dropPagesBefore(
        firstPosition == NO_POSITION ? time : readEntry(firstPosition).arrivalTime());
  }

  /** Releases the bodies of the decisions that arrived before {@code time}. */
  void expireBodies(long time) {
    bodies.dropPagesBefore(time);
  }

  long getRetentionOffset() {
    return retentionOffset;
  }

  /** Saves all state except {@link #getRetentionOffset}, which is in the joiner's section. */
  void saveState(Snapshot snapshot) {
    entries.saveState(snapshot);
    bodies.saveState(snapshot);
  }

  void restoreState(Snapshot snapshot, long storedRetentionOffset) {
    retentionOffset = storedRetentionOffset;
    entries.restoreState(snapshot);
    bodies.restoreState(snapshot);
    forEachEntry(entry -> latestPositionByHash.putPosition(entry.id().hash(), entry.position()));
  }
}
