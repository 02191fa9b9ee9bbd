package dev.freshet.learning.ranking;

import dev.freshet.policy.ranking.KeyIndex;
import dev.freshet.schemas.state.Snapshot;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.IntPredicate;

/**
 * The Gaussian likelihood of each weight that has been observed, in natural parameters. The prior
 * is not included, so it can change. Entries keep the order of their insertion.
 */
final class EvidenceTable {
  private static final int ENTRY_BYTES = Long.BYTES + 2 * Float.BYTES;

  private KeyIndex index = new KeyIndex(0);

  /** For each entry, the precision, and then the precision times the mean. */
  private float[] evidence = new float[0];

  int size() {
    return index.size();
  }

  long getKey(int entry) {
    return index.getKey(entry);
  }

  /** Returns the entry of {@code key}. A new one has no evidence. */
  int addKey(long key) {
    int entry = index.addKey(key);
    if (2 * entry == evidence.length) {
      evidence = Arrays.copyOf(evidence, Math.max(16, 2 * evidence.length));
    }
    return entry;
  }

  double getPrecision(int entry) {
    return evidence[2 * entry];
  }

  /** Returns the posterior variance under a prior with mean 0. */
  double computeVariance(int entry, double priorVariance) {
    return priorVariance / (1 + priorVariance * evidence[2 * entry]);
  }

  /** Returns the posterior mean, given the result of {@link #computeVariance}. */
  double computeMean(int entry, double variance) {
    return variance * evidence[2 * entry + 1];
  }

  void addEvidence(int entry, double precision, double weightedMean) {
    evidence[2 * entry] += (float) precision;
    evidence[2 * entry + 1] += (float) weightedMean;
  }

  void discountEvidence(int entry, double factor) {
    evidence[2 * entry] *= (float) factor;
    evidence[2 * entry + 1] *= (float) factor;
  }

  /** Removes the other entries. {@code isRetained} may read the entry that it is given. */
  void retainEntries(IntPredicate isRetained) {
    EvidenceTable retained = new EvidenceTable();
    for (int entry = 0; entry < size(); entry++) {
      if (isRetained.test(entry)) {
        retained.addEvidence(
            retained.addKey(getKey(entry)), evidence[2 * entry], evidence[2 * entry + 1]);
      }
    }
    index = retained.index;
    evidence = retained.evidence;
  }

  void writeTo(DataOutput out) throws IOException {
    ByteBuffer bytes = ByteBuffer.allocate(size() * ENTRY_BYTES);
    for (int entry = 0; entry < size(); entry++) {
      bytes.putLong(getKey(entry)).putFloat(evidence[2 * entry]).putFloat(evidence[2 * entry + 1]);
    }
    Snapshot.writeBytes(out, bytes.array());
  }

  /** Fills an empty table. */
  void readFrom(DataInput in) throws IOException {
    for (ByteBuffer bytes = ByteBuffer.wrap(Snapshot.readBytes(in)); bytes.hasRemaining(); ) {
      int entry = addKey(bytes.getLong());
      evidence[2 * entry] = bytes.getFloat();
      evidence[2 * entry + 1] = bytes.getFloat();
    }
  }
}
