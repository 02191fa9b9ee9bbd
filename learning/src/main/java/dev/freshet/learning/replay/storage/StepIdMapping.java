package dev.freshet.learning.replay.storage;

import java.util.BitSet;

/**
 * Maps the ids that a store's steps had before a purge to those that they have after it. Retained
 * steps keep their order, and have consecutive ids.
 */
public final class StepIdMapping {
  private final long oldFirstId;
  private final long oldEndId;
  private final long newFirstId;

  /** One bit for each old step, which is set if the step was removed. */
  private final long[] removedWords;

  /** At index i, the number of set bits in the first i words. */
  private final int[] removedCounts;

  /** {@code removed} is indexed by the old id minus {@code oldFirstId}. */
  StepIdMapping(long oldFirstId, long oldEndId, long newFirstId, BitSet removed) {
    this.oldFirstId = oldFirstId;
    this.oldEndId = oldEndId;
    this.newFirstId = newFirstId;
    removedWords = removed.toLongArray();
    removedCounts = new int[removedWords.length + 1];
    for (int word = 0; word < removedWords.length; word++) {
      removedCounts[word + 1] = removedCounts[word] + Long.bitCount(removedWords[word]);
    }
  }

  public long getOldFirstId() {
    return oldFirstId;
  }

  public long getOldEndId() {
    return oldEndId;
  }

  /** Returns false if the purge left the store as it was. */
  public boolean hasChangedIds() {
    return newFirstId != oldFirstId;
  }

  public int getRemovedCount() {
    return removedCounts[removedWords.length];
  }

  /** Returns {@link TransitionStore#NONE} if the step was removed, or was not in the store. */
  public long getNewId(long oldId) {
    if (oldId < oldFirstId || oldId >= oldEndId) {
      return TransitionStore.NONE;
    }
    int index = (int) (oldId - oldFirstId);
    int word = index / Long.SIZE;
    if (word >= removedWords.length) {
      return newFirstId + index - getRemovedCount();
    }
    long bit = 1L << (index % Long.SIZE);
    return (removedWords[word] & bit) != 0
        ? TransitionStore.NONE
        : newFirstId + index - removedCounts[word] - Long.bitCount(removedWords[word] & (bit - 1));
  }
}
