package dev.freshet.jobs.join;

import dev.freshet.recordings.log.TopicMerger;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.decision.DecisionRecord;
import dev.freshet.schemas.decision.RewardRecord;
import java.nio.ByteBuffer;
import java.util.Arrays;

/**
 * A decision, a reward or a marker, in the form that the join processes. Times are in epoch
 * milliseconds.
 *
 * @param arrivalTime the time at which Kafka appended the record or, in a join that reads an
 *     existing topic, its merge time
 * @param eventTime the time of the decision or reward
 * @param id the decision id
 * @param value the value of a reward, or the number of a decision's positions after its first
 * @param key the deduplication key of a reward
 * @param recordCount for a marker, the number of rejected or lost records
 * @param body for a decision, its encoded chunk; for a reward, any position but 0, as one byte; for
 *     a rejected record, any dead letter that the join must write
 */
public record JoinEvent(
    Kind kind,
    int partition,
    long offset,
    long arrivalTime,
    long eventTime,
    JoinKey id,
    double value,
    JoinKey key,
    long recordCount,
    byte[] body) {
  private static final byte FORMAT_VERSION = 2;
  private static final byte[] NO_BODY = {};
  private static final int HEADER_BYTES = 2 + Integer.BYTES + 7 * Long.BYTES;

  /** The ordinals are persisted in checkpoints; do not reorder the constants. */
  public enum Kind {
    DECISION,
    REWARD,
    REFUSED,
    PASSED,
    GAP
  }

  /**
   * Creates an event that only advances its partition's offset and counts {@code count} rejected or
   * lost records.
   */
  public static JoinEvent createMarker(
      Kind kind, int partition, long offset, long arrivalTime, long count) {
    return new JoinEvent(
        kind,
        partition,
        offset,
        arrivalTime,
        arrivalTime,
        JoinKey.NONE,
        0,
        JoinKey.NONE,
        count,
        NO_BODY);
  }

  /** Creates an event that counts one rejected record, and carries its encoded dead letter. */
  static JoinEvent fromDeadLetter(byte[] deadLetter) {
    return new JoinEvent(
        Kind.REFUSED,
        0,
        0,
        TopicMerger.NO_TIME,
        TopicMerger.NO_TIME,
        JoinKey.NONE,
        0,
        JoinKey.NONE,
        1,
        deadLetter);
  }

  JoinEvent withArrivalTime(long time) {
    return new JoinEvent(
        kind, partition, offset, time, eventTime, id, value, key, recordCount, body);
  }

  public static JoinEvent fromDecision(
      DecisionRecord decision, byte[] chunk, int partition, long offset, long arrivalTime) {
    return new JoinEvent(
        Kind.DECISION,
        partition,
        offset,
        arrivalTime,
        Math.min(arrivalTime, decision.getTimestamp()),
        JoinKey.fromText(decision.getId()),
        decision.chunk().steps() - 1,
        JoinKey.NONE,
        0,
        chunk);
  }

  /**
   * Creates a reward event. Its deduplication key is the reward's event name if present, otherwise
   * its time and value. A reward with neither an event name nor a time is never a duplicate.
   */
  public static JoinEvent fromReward(
      RewardRecord reward, int partition, long offset, long arrivalTime) {
    String identity =
        reward
            .event()
            .map(name -> "=" + name)
            .or(() -> reward.time().map(eventTime -> eventTime + " " + reward.value()))
            .orElseGet(() -> partition + "@" + offset);

    return new JoinEvent(
        Kind.REWARD,
        partition,
        offset,
        arrivalTime,
        Math.min(arrivalTime, reward.time().orElse(arrivalTime)),
        JoinKey.fromText(reward.id()),
        reward.value(),
        JoinKey.fromText(reward.position() == 0 ? identity : reward.position() + "#" + identity),
        0,
        reward.position() == 0 ? NO_BODY : new byte[] {(byte) reward.position()});
  }

  /** Returns the position of a ranking that this reward is for, or 0 for any other event. */
  byte getRankedPosition() {
    return kind == Kind.REWARD && body.length > 0 ? body[0] : 0;
  }

  @SuppressWarnings("EnumOrdinal")
  public byte[] encode() {
    ByteBuffer out =
        ByteBuffer.allocate(
                HEADER_BYTES + id.getEncodedTextBytes() + key.getEncodedTextBytes() + body.length)
            .put(FORMAT_VERSION)
            .put((byte) kind.ordinal())
            .putInt(partition)
            .putLong(offset)
            .putLong(arrivalTime)
            .putLong(eventTime)
            .putLong(id.hash())
            .putDouble(value)
            .putLong(key.hash())
            .putLong(recordCount);
    id.writeText(out);
    key.writeText(out);
    return out.put(body).array();
  }

  @SuppressWarnings("EnumOrdinal")
  public static JoinEvent decode(byte[] bytes) {
    ByteBuffer in = ByteBuffer.wrap(bytes);
    int version = in.get();
    if (version < 1 || version > FORMAT_VERSION) {
      throw new InputException(
          "unsupported join event format "
              + version
              + " in the checkpoint; expected 1 to "
              + FORMAT_VERSION
              + "; restore it with a newer Freshet");
    }
    Kind kind = Kind.values()[in.get()];
    int partition = in.getInt();
    long offset = in.getLong();
    long arrivalTime = in.getLong();
    long eventTime = in.getLong();
    long idHash = in.getLong();
    double value = in.getDouble();
    long keyHash = in.getLong();
    // Version 1 has no texts, and stores a marker's count in the field of a reward's key.
    long recordCount = version > 1 ? in.getLong() : kind == Kind.REWARD ? 0 : keyHash;
    JoinKey id = version > 1 ? JoinKey.readText(idHash, in) : JoinKey.fromHash(idHash);
    JoinKey key = version > 1 ? JoinKey.readText(keyHash, in) : JoinKey.fromHash(keyHash);
    byte[] body = Arrays.copyOfRange(bytes, in.position(), bytes.length);
    return new JoinEvent(
        kind, partition, offset, arrivalTime, eventTime, id, value, key, recordCount, body);
  }
}
