package dev.freshet.policy.estimation;

import java.util.Arrays;

/**
 * A sparse input of the reward model. The arrays are not copied.
 *
 * @param hashes the identifier of each feature, which may be any integer
 * @param values the finite value of each feature: 1 for a category, or a number of any scale
 */
public record SparseFeatures(int[] hashes, float[] values) {
  public SparseFeatures {
    if (hashes.length != values.length) {
      throw new IllegalArgumentException(
          "hashes has "
              + hashes.length
              + " elements and values has "
              + values.length
              + "; expected equal lengths");
    }
  }

  /** Returns a hash of the ordered pair, by the SplitMix64 finalizer. */
  public static int combineHashes(int first, int second) {
    long bits = (((long) first << 32) | Integer.toUnsignedLong(second)) + 0x9E3779B97F4A7C15L;
    bits = (bits ^ (bits >>> 30)) * 0xBF58476D1CE4E5B9L;
    bits = (bits ^ (bits >>> 27)) * 0x94D049BB133111EBL;
    return (int) (bits >>> 32);
  }

  /** Returns these features, those of {@code other}, and the product of each pair of the two. */
  public SparseFeatures crossWith(SparseFeatures other) {
    int count = (hashes.length + 1) * (other.hashes.length + 1) - 1;
    int[] crossedHashes = Arrays.copyOf(hashes, count);
    float[] crossedValues = Arrays.copyOf(values, count);
    int next = hashes.length;
    for (int j = 0; j < other.hashes.length; j++) {
      crossedHashes[next] = other.hashes[j];
      crossedValues[next++] = other.values[j];
      for (int i = 0; i < hashes.length; i++) {
        crossedHashes[next] = combineHashes(hashes[i], other.hashes[j]);
        crossedValues[next++] =
            Math.clamp(values[i] * other.values[j], -Float.MAX_VALUE, Float.MAX_VALUE);
      }
    }
    return new SparseFeatures(crossedHashes, crossedValues);
  }
}
