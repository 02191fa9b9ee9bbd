package dev.freshet.policy.ranking;

import java.util.Arrays;

/** Numbers distinct keys from 0 in the order of their insertion, by open addressing. */
public final class KeyIndex {
  private long[] keys;

  /** 1 plus the index of a key, or 0 for an empty slot. At most half are in use. */
  private int[] slots;

  private int size;

  public KeyIndex(int expectedSize) {
    keys = new long[Integer.highestOneBit(Math.max(8, expectedSize)) * 2];
    slots = new int[2 * keys.length];
  }

  public int size() {
    return size;
  }

  public long getKey(int index) {
    return keys[index];
  }

  /** Returns the index of {@code key}, or -1 if it is absent. */
  public int findIndex(long key) {
    return slots[findSlot(key)] - 1;
  }

  /** Returns the index of {@code key}, which is inserted if it is absent. */
  public int addKey(long key) {
    if (size == keys.length) {
      keys = Arrays.copyOf(keys, 2 * size);
      slots = new int[2 * keys.length];
      for (int index = 0; index < size; index++) {
        slots[findSlot(keys[index])] = index + 1;
      }
    }
    int slot = findSlot(key);
    if (slots[slot] == 0) {
      keys[size++] = key;
      slots[slot] = size;
    }
    return slots[slot] - 1;
  }

  private int findSlot(long key) {
    int mask = slots.length - 1;
    // Fibonacci hashing takes the high bits, which depend on all bits of the key.
    int slot = (int) ((key * 0x9E3779B97F4A7C15L) >>> Long.numberOfLeadingZeros(mask));
    while (slots[slot] != 0 && keys[slots[slot] - 1] != key) {
      slot = (slot + 1) & mask;
    }
    return slot;
  }
}
