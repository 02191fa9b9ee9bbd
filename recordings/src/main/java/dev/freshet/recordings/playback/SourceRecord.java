package dev.freshet.recordings.playback;

import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.Freshness;
import dev.freshet.schemas.wire.Routed;
import dev.freshet.schemas.wire.RoutedKind;
import java.nio.ByteBuffer;

/**
 * A record emitted by a job's source, before decoding.
 *
 * @param topic for a scheduled input, the policy that applies it
 * @param bytes the record's value; empty if the value is null
 * @param key the record's key, for a record of an existing topic; empty if it is null
 * @param lostCount if positive, this is a marker for that many expired records, and reading resumes
 *     at {@code offset}
 */
public record SourceRecord(
    String topic,
    int partition,
    long offset,
    byte[] bytes,
    long lostCount,
    Freshness freshness,
    byte[] key) {
  private static final int SCHEDULED_INPUT_PARTITION = -1;

  private static final byte[] NO_KEY = {};

  /** Creates a record whose key is not needed. */
  public SourceRecord(
      String topic, int partition, long offset, byte[] bytes, long lostCount, Freshness freshness) {
    this(topic, partition, offset, bytes, lostCount, freshness, NO_KEY);
  }

  /** Creates a record read from a live topic. */
  public SourceRecord(String topic, int partition, long offset, byte[] bytes, long lostCount) {
    this(topic, partition, offset, bytes, lostCount, Freshness.LIVE);
  }

  /**
   * Creates a command or config change that an offline run's learner applies, in order with the
   * steps, after {@code updates} updates.
   */
  static SourceRecord createScheduledInput(
      String policy, RoutedKind kind, long updates, byte[] payload) {
    Routed routed = new Routed(kind, 0, 0L, updates, Freshness.LIVE, ByteBuffer.wrap(payload));
    return new SourceRecord(
        policy, SCHEDULED_INPUT_PARTITION, 0, AvroCodec.ROUTED.encode(routed), 0);
  }

  /** Returns whether {@code bytes} is an encoded {@link Routed}, which bypasses the decoder. */
  public boolean isScheduledInput() {
    return partition == SCHEDULED_INPUT_PARTITION;
  }
}
