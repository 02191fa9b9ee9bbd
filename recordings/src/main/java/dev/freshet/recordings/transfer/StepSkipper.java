package dev.freshet.recordings.transfer;

import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.SequenceTracker;
import dev.freshet.schemas.util.LruMap;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;

/**
 * Removes steps from the chunks of an import. It renumbers the import's own sessions, so that the
 * learner does not count the removed steps as missing.
 */
final class StepSkipper {
  private final BitSet skipped;
  private final String importId;
  private final Map<String, Long> nextSequences = new LruMap<>(SequenceTracker.MAX_SESSIONS);
  private int position;

  /** {@code skipped} holds the positions of the steps to remove, counted from the file's start. */
  StepSkipper(BitSet skipped, String importId) {
    this.skipped = skipped;
    this.importId = importId;
  }

  /** Returns the remaining parts of {@code chunk}. Call for every chunk, in order. */
  List<Chunk> removeSkippedSteps(Chunk chunk) {
    if (skipped.isEmpty()) {
      return List.of(chunk);
    }
    List<Chunk> parts = new ArrayList<>();
    int start = 0;
    for (int end = 0; end <= chunk.steps(); end++) {
      if (end == chunk.steps() || skipped.get(position + end)) {
        if (start < end) {
          parts.add(renumberChunk(chunk.slice(start, end)));
        }
        start = end + 1;
      }
    }
    position += chunk.steps();
    return List.copyOf(parts);
  }

  private Chunk renumberChunk(Chunk chunk) {
    // An Avro export keeps its actors' sessions, by whose numbers the learner finds duplicates.
    if (!chunk.origin().actor().equals(importId)) {
      return chunk;
    }
    long end = nextSequences.merge(chunk.origin().session(), (long) chunk.steps(), Long::sum);
    return new Chunk(
        chunk.origin(),
        end - chunk.steps(),
        chunk.episode(),
        chunk.label(),
        chunk.version(),
        chunk.steps(),
        chunk.ending(),
        chunk.columns());
  }
}
