package dev.freshet.recordings.transfer;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.SequenceTracker;
import dev.freshet.schemas.util.LruMap;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;

/**
 * Assigns unique episode ids within one export. Actors' episodes are numbered in start order, and
 * imported episodes keep their ids. Ids from the second source get the prefix "2:", and so on. An
 * id that would exceed the maximum length is replaced by its digest.
 */
public final class EpisodeIdAssigner {
  private final Map<String, String> prefixesBySource = new HashMap<>();

  private final Map<String, NumberedEpisode> latestBySession =
      new LruMap<>(SequenceTracker.MAX_SESSIONS);

  private long episodeCount;

  private record NumberedEpisode(long episode, long number) {}

  /**
   * Returns {@code chunk} with its episode id. {@code key} is the Kafka record key, which
   * identifies an import.
   */
  public Chunk assignId(Chunk chunk, String key) {
    String source = chunk.label().isPresent() ? "from " + key : "";
    String prefix =
        prefixesBySource.computeIfAbsent(
            source, any -> prefixesBySource.isEmpty() ? "" : (prefixesBySource.size() + 1) + ":");
    String name = chunk.label().orElseGet(() -> getEpisodeNumber(chunk));
    boolean fits = prefix.length() + name.length() <= Chunk.MAX_NAME_LENGTH;
    return chunk.withOrigin(
        chunk.origin(),
        Optional.of(prefix + (fits ? name : UUID.nameUUIDFromBytes(name.getBytes(UTF_8)))));
  }

  private String getEpisodeNumber(Chunk chunk) {
    NumberedEpisode numbered =
        latestBySession.compute(
            chunk.origin().session(),
            (session, last) ->
                last != null && last.episode() == chunk.episode()
                    ? last
                    : new NumberedEpisode(chunk.episode(), episodeCount++));

    return String.valueOf(numbered.number());
  }
}
