package dev.freshet.recordings.transfer;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.client.Topics;
import dev.freshet.recordings.FileRecording;
import dev.freshet.recordings.LazyStreams;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.playback.PlaybackInput;
import dev.freshet.recordings.playback.SourceRecord;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.StepSource;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.wire.Freshness;
import java.io.IOException;
import java.io.Serializable;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The demonstration files of a config. Every step is marked as a demonstration, regardless of the
 * file's own flags.
 */
public record DemonstrationFiles(List<FileRecording> files) implements Serializable {
  /**
   * Persisted in session ids, and hashed into the input digest of an offline run: do not change.
   */
  private static final String SESSION_PREFIX = "demonstration-";

  public static DemonstrationFiles fromConfig(Config config) {
    return fromConfig(config, UTF_8);
  }

  public static DemonstrationFiles fromConfig(Config config, Charset encoding) {
    return new DemonstrationFiles(
        config.demonstrations().stream()
            .distinct()
            .map(file ->
                new FileRecording(
                    file.toString(),
                    config.policy(),
                    config.spaces(),
                    OffsetRange.ALL_ROWS,
                    null,
                    encoding.name(),
                    config.dataset()))
            .toList());
  }

  /**
   * Omits files that no longer exist and are listed in {@code imported}, whose steps are already in
   * the topic.
   */
  public DemonstrationFiles withoutDeletedImports(DemonstrationFiles imported) {
    Set<String> names =
        imported.files.stream().map(FileRecording::name).collect(Collectors.toSet());
    return new DemonstrationFiles(
        files.stream()
            .filter(file -> Files.exists(Path.of(file.name())) || !names.contains(file.name()))
            .toList());
  }

  /**
   * Reads every file. Throws {@link InputException} if one is invalid or empty, or if the total
   * step count exceeds {@code capacity}.
   */
  public void validateFiles(long capacity) {
    long steps = 0;
    for (FileRecording file : files) {
      try (Stream<Chunk> chunks = file.readChunks()) {
        long fileSteps = chunks.mapToLong(Chunk::steps).sum();
        if (fileSteps == 0) {
          throw new InputException(file.name() + " has no steps");
        }
        steps += fileSteps;
      }
    }
    if (steps > capacity) {
      throw new InputException(
          "the demonstrations have "
              + steps
              + " steps, and replay.expert_capacity is "
              + capacity
              + "; raise it, leaving capacity for interventions");
    }
  }

  /** Imports the steps that the transitions topic does not contain yet. */
  public void importToTopic(Topics topics) throws IOException {
    for (FileRecording file : files) {
      try (StagedImport stagedImport =
          new StagedImport(file, chunk -> markAsDemonstration(chunk, ""), steps -> {})) {
        RecordingImporter.importSteps(stagedImport, topics, steps -> {});
      }
    }
  }

  /**
   * Marks a chunk as a demonstration, in a session distinct from the live session it may have been
   * exported from.
   */
  private static Chunk markAsDemonstration(Chunk chunk, String sessionPrefix) {
    Chunk.Origin origin = chunk.origin();
    return chunk
        .withOrigin(
            new Chunk.Origin(
                origin.policy(), FileRecording.RECORDING_ACTOR, sessionPrefix + origin.session()),
            chunk.label())
        .withSource(StepSource.DEMONSTRATION);
  }

  /**
   * Returns an input that starts with these files, followed by {@code input} without its own
   * demonstrations.
   */
  public PlaybackInput prependTo(PlaybackInput input) {
    return new PlaybackInput.WithDemonstrations(this, input);
  }

  /** Reads the files lazily, with one file open at a time. */
  public Stream<SourceRecord> readRecords() {
    Deque<Stream<Chunk>> openStreams = new ArrayDeque<>();
    return LazyStreams.generate(
            new Supplier<@Nullable SourceRecord>() {
              private Iterator<Chunk> chunks = Collections.emptyIterator();
              private int openedFileCount;

              @Override
              public @Nullable SourceRecord get() {
                while (!chunks.hasNext() && openedFileCount < files.size()) {
                  Optional.ofNullable(openStreams.poll()).ifPresent(Stream::close);
                  openStreams.add(files.get(openedFileCount++).readChunks());
                  chunks = openStreams.element().iterator();
                }
                return chunks.hasNext()
                    ? new SourceRecord(
                        files.get(openedFileCount - 1).name(),
                        0,
                        0,
                        markAsDemonstration(chunks.next(), SESSION_PREFIX + openedFileCount + "-")
                            .encode(),
                        0,
                        Freshness.RECORDED)
                    : null;
              }
            })
        .onClose(() -> openStreams.forEach(Stream::close));
  }
}
