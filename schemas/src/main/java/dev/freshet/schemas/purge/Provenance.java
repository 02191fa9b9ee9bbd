package dev.freshet.schemas.purge;

import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;

/**
 * The properties of a chunk that a {@link PurgeRule} matches. Names are hashed, so that provenance
 * has a fixed size and a retained rule does not contain the id that it erased.
 *
 * @param idHash the hash of the chunk's label, or {@link #NO_NAME}
 * @param partition the chunk's partition in the transitions topic
 * @param decisionMillis the time of a joined decision, or else {@link #NO_DECISION} or {@link
 *     #DEMONSTRATION}
 */
public record Provenance(
    long actorHash, long idHash, int partition, long offset, long decisionMillis) {
  /** The value that stands for an absent name. No name has this hash. */
  public static final long NO_NAME = 0;

  /** The {@link #decisionMillis} of a chunk that did not come from the join. */
  public static final long NO_DECISION = -1;

  /** The {@link #decisionMillis} of a demonstration. */
  public static final long DEMONSTRATION = -2;

  private static final long FNV_OFFSET_BASIS = 0xcbf29ce484222325L;
  private static final long FNV_PRIME = 0x100000001b3L;

  /** Returns the provenance of {@code chunk}, which is at this position of the log. */
  public static Provenance fromChunk(Chunk chunk, int partition, long offset) {
    boolean hasLabel = chunk.label().isPresent();
    boolean isDecision =
        hasLabel && chunk.episode() >= 0 && chunk.columns().containsKey(Column.LAG);
    long decisionMillis = isDecision ? chunk.episode() : NO_DECISION;
    return new Provenance(
        hashName(chunk.origin().actor()),
        hasLabel ? hashName(chunk.label().get()) : NO_NAME,
        partition,
        offset,
        chunk.isDemonstration() ? DEMONSTRATION : decisionMillis);
  }

  /** Returns the 64-bit FNV-1a hash of the UTF-16 code units. It is persisted; do not change it. */
  public static long hashName(String name) {
    long hash = FNV_OFFSET_BASIS;
    for (int index = 0; index < name.length(); index++) {
      hash = (hash ^ name.charAt(index)) * FNV_PRIME;
    }
    return hash == NO_NAME ? 1 : hash;
  }
}
