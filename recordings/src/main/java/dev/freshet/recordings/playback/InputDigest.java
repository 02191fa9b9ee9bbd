package dev.freshet.recordings.playback;

import dev.freshet.schemas.util.Sha256;
import java.io.Serializable;
import java.security.MessageDigest;
import java.util.HexFormat;

/**
 * The size of a playback input, and the SHA-256 of its records in order. The component names are
 * persisted in {@code source.json}.
 */
public record InputDigest(long records, long steps, String sha256) implements Serializable {

  static final class Accumulator {
    private final MessageDigest digest = Sha256.createDigest();
    private long records;
    private long steps;

    /** Adds a record, and returns the cumulative step count. */
    long addRecord(byte[] record, int recordSteps) {
      digest.update(record);
      records++;
      steps += recordSteps;
      return steps;
    }

    /** Completes the digest. Call only once. */
    InputDigest toDigest() {
      return new InputDigest(records, steps, HexFormat.of().formatHex(digest.digest()));
    }
  }
}
