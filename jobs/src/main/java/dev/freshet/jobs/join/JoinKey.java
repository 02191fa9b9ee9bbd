package dev.freshet.jobs.join;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.commons.codec.digest.MurmurHash3;

/**
 * A decision id, or the deduplication key of a reward.
 *
 * @param hash the hash of the text; it is persisted in checkpoints
 * @param text the UTF-8 bytes. Empty in a key from format version 1, which stored only the hash.
 */
public record JoinKey(long hash, byte[] text) {
  private static final byte[] NO_TEXT = {};

  static final JoinKey NONE = fromHash(0);

  static JoinKey fromText(String text) {
    byte[] bytes = text.getBytes(UTF_8);
    return new JoinKey(MurmurHash3.hash128x64(bytes)[0], bytes);
  }

  static JoinKey fromHash(long hash) {
    return new JoinKey(hash, NO_TEXT);
  }

  /** Compares the texts, or only the hashes if either key has no text. */
  boolean matches(JoinKey other) {
    return hash == other.hash
        && (text.length == 0 || other.text.length == 0 || Arrays.equals(text, other.text));
  }

  /** Returns the number of bytes that {@link #writeText} writes. */
  int getEncodedTextBytes() {
    return Integer.BYTES + text.length;
  }

  void writeText(ByteBuffer out) {
    out.putInt(text.length).put(text);
  }

  /** Returns the key of {@code hash} and the output of {@link #writeText} in {@code in}. */
  static JoinKey readText(long hash, ByteBuffer in) {
    byte[] text = new byte[in.getInt()];
    in.get(text);
    return new JoinKey(hash, text);
  }
}
