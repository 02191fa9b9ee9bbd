package dev.freshet.jobs.join;

import static dev.freshet.jobs.join.PageAllocator.PAGE_BYTES;
import static dev.freshet.jobs.join.PagedLog.NO_POSITION;

import com.carrotsearch.hppc.BitMixer;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Maps 64-bit keys to log positions by extendible hashing. Each bucket is one page with linear
 * probing. A full bucket is split alone, so growth never rehashes the whole index.
 */
final class PositionIndex {
  /** A slot holds a mixed key and its position plus 1, so a zero-filled slot is empty. */
  private static final int SLOT_BYTES = 2 * Long.BYTES;

  private static final int SLOT_COUNT = PAGE_BYTES / SLOT_BYTES;
  private static final int SLOT_MASK = SLOT_COUNT - 1;
  private static final int MAX_BUCKET_SIZE = SLOT_COUNT * 3 / 4;

  private final PageAllocator allocator;

  /**
   * Prevents chosen ids from filling one bucket. It affects only the layout, which is not saved.
   */
  private final long salt = ThreadLocalRandom.current().nextLong();

  /** Indexed by the low bits of a mixed key. The length is a power of 2. */
  private Bucket[] directory;

  private static final class Bucket {
    final ByteBuffer slots;

    /** The number of low bits that all of this bucket's mixed keys share. */
    final int depth;

    int size;

    Bucket(PageAllocator allocator, int depth) {
      slots = allocator.allocatePage(PAGE_BYTES);
      this.depth = depth;
    }

    long getKey(int slot) {
      return slots.getLong(slot * SLOT_BYTES);
    }

    long getPosition(int slot) {
      return slots.getLong(slot * SLOT_BYTES + Long.BYTES) - 1;
    }

    void setSlot(int slot, long mixedKey, long position) {
      slots.putLong(slot * SLOT_BYTES, mixedKey);
      slots.putLong(slot * SLOT_BYTES + Long.BYTES, position + 1);
    }

    static int getHomeSlot(long mixedKey) {
      return (int) (mixedKey >>> Integer.SIZE) & SLOT_MASK;
    }

    /** Returns the slot that holds {@code mixedKey}, or the empty slot in which to insert it. */
    int findSlot(long mixedKey) {
      int slot = getHomeSlot(mixedKey);
      while (getPosition(slot) != NO_POSITION && getKey(slot) != mixedKey) {
        slot = (slot + 1) & SLOT_MASK;
      }
      return slot;
    }

    long putPosition(long mixedKey, long position) {
      int slot = findSlot(mixedKey);
      long previousPosition = getPosition(slot);
      setSlot(slot, mixedKey, position);
      size += previousPosition == NO_POSITION ? 1 : 0;
      return previousPosition;
    }

    /** Deletes by backward shift, which leaves no tombstones. */
    void clearSlot(int slot) {
      int emptySlot = slot;
      for (int next = (slot + 1) & SLOT_MASK;
          getPosition(next) != NO_POSITION;
          next = (next + 1) & SLOT_MASK) {
        int probeLength = (next - getHomeSlot(getKey(next))) & SLOT_MASK;
        if (probeLength >= ((next - emptySlot) & SLOT_MASK)) {
          setSlot(emptySlot, getKey(next), getPosition(next));
          emptySlot = next;
        }
      }
      setSlot(emptySlot, 0, NO_POSITION);
      size--;
    }
  }

  PositionIndex(PageAllocator allocator) {
    this.allocator = allocator;
    directory = new Bucket[] {new Bucket(allocator, 0)};
  }

  /** A bijection, so mixed keys are equal only if their keys are. */
  private long mixKey(long key) {
    return BitMixer.mix64(key ^ salt);
  }

  private Bucket getBucket(long mixedKey) {
    return directory[(int) mixedKey & (directory.length - 1)];
  }

  /** Returns the position of {@code key}, or {@link PagedLog#NO_POSITION}. */
  long getPosition(long key) {
    long mixedKey = mixKey(key);
    Bucket bucket = getBucket(mixedKey);
    return bucket.getPosition(bucket.findSlot(mixedKey));
  }

  /** Returns the previous position of {@code key}, or {@link PagedLog#NO_POSITION}. */
  long putPosition(long key, long position) {
    long mixedKey = mixKey(key);
    while (getBucket(mixedKey).size >= MAX_BUCKET_SIZE) {
      splitBucket(mixedKey);
    }
    return getBucket(mixedKey).putPosition(mixedKey, position);
  }

  /** Removes {@code key} if it maps to {@code position}. */
  void removePosition(long key, long position) {
    long mixedKey = mixKey(key);
    Bucket bucket = getBucket(mixedKey);
    int slot = bucket.findSlot(mixedKey);
    if (bucket.getPosition(slot) == position) {
      bucket.clearSlot(slot);
    }
  }

  private void splitBucket(long mixedKey) {
    Bucket full = getBucket(mixedKey);
    int splitBit = 1 << full.depth;
    if (splitBit == directory.length) {
      directory = Arrays.copyOf(directory, 2 * splitBit);
      System.arraycopy(directory, 0, directory, splitBit, splitBit);
    }
    Bucket low = new Bucket(allocator, full.depth + 1);
    Bucket high = new Bucket(allocator, full.depth + 1);
    for (int i = (int) mixedKey & (splitBit - 1); i < directory.length; i += splitBit) {
      directory[i] = (i & splitBit) == 0 ? low : high;
    }
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
      if (full.getPosition(slot) != NO_POSITION) {
        getBucket(full.getKey(slot)).putPosition(full.getKey(slot), full.getPosition(slot));
      }
    }
    allocator.releasePage(full.slots);
  }
}
