package dev.freshet.recordings.transfer;

import dev.freshet.schemas.chunk.Chunk;
import java.io.IOException;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashSet;
import java.util.Iterator;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Finds the steps of a staged file among stored chunks, by their episode name and values. It takes
 * 20 bytes of heap for each step of the file.
 */
final class StepIndex {
  private static final int MIN_SHARED_STEPS = 3;
  private static final int MIN_SHARED_EPISODES = 2;

  private final StagedImport file;
  private final StepDigest digest;

  /** Sorted, with one hash for each step. */
  private final long[] valueHashes;

  /** Sorted, with the sum of each step's value hash and name hash. */
  private final long[] stepHashes;

  /** How many copies of each step are stored, at the index that a binary search returns for it. */
  private final int[] storedCounts;

  private boolean hasEarlierVersion;

  StepIndex(StagedImport file) throws IOException {
    this.file = file;
    digest = file.createDigest();
    valueHashes = new long[Math.toIntExact(file.getStepCount())];
    stepHashes = new long[valueHashes.length];
    storedCounts = new int[valueHashes.length];
    int index = 0;
    for (Iterator<Chunk> chunks = file.readChunks(); chunks.hasNext(); ) {
      Chunk chunk = chunks.next();
      long nameHash = digest.hashName(chunk);
      for (long valueHash : digest.hashValues(chunk)) {
        valueHashes[index] = valueHash;
        stepHashes[index++] = valueHash + nameHash;
      }
    }
    Arrays.sort(valueHashes);
    Arrays.sort(stepHashes);
  }

  /** Returns, for each step of {@code chunk}, its index, or a negative number if it has none. */
  private IntStream findSteps(Chunk chunk, long[] chunkValueHashes) {
    long nameHash = digest.hashName(chunk);
    return Arrays.stream(chunkValueHashes)
        .mapToInt(valueHash -> Arrays.binarySearch(stepHashes, valueHash + nameHash));
  }

  boolean containsAnyStep(Chunk chunk) {
    return findSteps(chunk, digest.hashValues(chunk)).anyMatch(index -> index >= 0);
  }

  /**
   * Counts the steps that an earlier import shares with the file. That import was another version
   * of the file if they share more than half of the steps of the shorter one, in several episodes.
   * A step whose values occur twice in the file is no evidence, because such steps, as in a
   * bandit's log, also coincide between unrelated files.
   */
  void addImport(Stream<Chunk> earlierImport) {
    IntStream.Builder sharedIndexes = IntStream.builder();
    long stepCount = 0;
    long uniqueSharedCount = 0;
    Set<Optional<String>> sharedEpisodes = new HashSet<>();
    for (Iterator<Chunk> chunks = earlierImport.iterator(); chunks.hasNext(); ) {
      Chunk chunk = chunks.next();
      long[] chunkValueHashes = digest.hashValues(chunk);
      int[] indexes = findSteps(chunk, chunkValueHashes).toArray();
      for (int step = 0; step < indexes.length; step++) {
        if (indexes[step] >= 0) {
          sharedIndexes.add(indexes[step]);
          uniqueSharedCount += isUnique(chunkValueHashes[step]) ? 1 : 0;
          if (sharedEpisodes.size() < MIN_SHARED_EPISODES) {
            sharedEpisodes.add(chunk.label());
          }
        }
      }
      stepCount += indexes.length;
    }
    hasEarlierVersion |=
        uniqueSharedCount >= MIN_SHARED_STEPS
            && sharedEpisodes.size() == MIN_SHARED_EPISODES
            && 2 * uniqueSharedCount > Math.min(stepCount, stepHashes.length);
    // The import of a later version holds only the steps that it added, which may be few.
    if (uniqueSharedCount > 0) {
      sharedIndexes.build().forEach(index -> storedCounts[index]++);
    }
  }

  private boolean isUnique(long valueHash) {
    int index = Arrays.binarySearch(valueHashes, valueHash);
    return index >= 0
        && (index == 0 || valueHashes[index - 1] != valueHash)
        && (index + 1 == valueHashes.length || valueHashes[index + 1] != valueHash);
  }

  /**
   * Returns the positions of the file's stored steps, or none if no import was a version of it.
   * Call once, last.
   */
  BitSet findStoredSteps() throws IOException {
    BitSet stored = new BitSet();
    int position = 0;
    for (Iterator<Chunk> chunks = file.readChunks(); hasEarlierVersion && chunks.hasNext(); ) {
      Chunk chunk = chunks.next();
      for (int index : findSteps(chunk, digest.hashValues(chunk)).toArray()) {
        stored.set(position++, storedCounts[index]-- > 0);
      }
    }
    return stored;
  }
}
