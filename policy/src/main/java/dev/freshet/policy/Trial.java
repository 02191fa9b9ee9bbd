package dev.freshet.policy;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.util.Sha256;
import java.nio.ByteBuffer;
import java.util.Optional;

/**
 * An active canary trial. The component names are part of the inference protocol.
 *
 * @param trialId identifies the trial in its policy's run
 * @param traffic the fraction of keys that the candidate serves
 */
public record Trial(int trialId, double traffic) {
  /** Returns the trial of the weights record {@code file}, or empty if none is active. */
  public static Optional<Trial> findIn(PolicyFile file) {
    return file.canary()
        .filter(canary -> canary.traffic() > 0)
        .map(canary -> new Trial(canary.trialId(), canary.traffic()));
  }

  /**
   * Returns whether the candidate serves {@code key}. The Python client computes the same result.
   *
   * @param key a decision id, or {@code <session>/<episode>}
   */
  public boolean assignsCandidate(String key) {
    byte[] digest = Sha256.createDigest().digest((trialId + ":" + key).getBytes(UTF_8));
    // The 53 most significant bits convert to a double exactly, so the fraction is below 1.
    return (ByteBuffer.wrap(digest).getLong() >>> 11) * 0x1p-53 < traffic;
  }
}
