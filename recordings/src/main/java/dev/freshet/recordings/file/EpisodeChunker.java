package dev.freshet.recordings.file;

import static java.util.Objects.requireNonNull;

import dev.freshet.recordings.FileRecording;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.chunk.SequenceTracker;
import dev.freshet.schemas.util.LruMap;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.Consumer;

/**
 * Groups rows into chunks in file order. Episodes may be interleaved: each open episode occupies
 * one session, which is reused after the episode ends.
 */
public final class EpisodeChunker {
  private final String policy;
  private final ChunkBuilder builder;

  /** An evicted episode continues in a new session, as it would after a sequence gap. */
  private final Map<String, ChunkBuilder.SessionState> openEpisodes =
      new LruMap<>(SequenceTracker.MAX_SESSIONS);

  private final Deque<ChunkBuilder.SessionState> idleSessions = new ArrayDeque<>();
  private long sessionCount;
  private String currentEpisode = "";

  public EpisodeChunker(String policy, Spaces spaces, Consumer<Chunk> sink) {
    this.policy = policy;
    builder = new ChunkBuilder(createOrigin(), spaces, ChunkBuilder.DEFAULT_STEPS, sink);
  }

  private Chunk.Origin createOrigin() {
    return new Chunk.Origin(policy, FileRecording.RECORDING_ACTOR, String.valueOf(sessionCount));
  }

  /** Appends {@code step} to the episode named {@code episode}, which is not empty. */
  public void addStep(String episode, ChunkBuilder.Step step, OptionalLong version) {
    if (!episode.equals(currentEpisode)) {
      currentEpisode = episode;
      builder.switchSession(
          openEpisodes.computeIfAbsent(currentEpisode, any -> acquireSession()), currentEpisode);
    }
    // An offline run's source.json holds a digest of these chunks, so their boundaries must not
    // change.
    boolean isOwnChunk = step.allowed() != null && step.nextAllowed() == null;
    if (isOwnChunk) {
      builder.flush();
    }
    builder.addStep(step, version);
    if (isOwnChunk) {
      builder.flush();
    }
    if (step.terminated() || step.truncated()) {
      idleSessions.push(requireNonNull(openEpisodes.remove(currentEpisode)));
      currentEpisode = "";
    }
  }

  private ChunkBuilder.SessionState acquireSession() {
    if (!idleSessions.isEmpty()) {
      return idleSessions.pop();
    }
    sessionCount++;
    return new ChunkBuilder.SessionState(createOrigin());
  }

  public void flush() {
    builder.flush();
  }
}
