package dev.freshet.runtime.storage;

import dev.freshet.recordings.RecordRange;
import dev.freshet.schemas.InputException;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The part of a topic or recording file to read. Each range includes its start and excludes its
 * end.
 *
 * @param offsets ranges written {@code [PARTITION:][FROM]..[TO]}; for a file, step indices from 0
 *     ({@code --offsets})
 * @param since the earliest record timestamp; only for a topic ({@code --since})
 * @param until the record timestamp at which to stop; only for a topic ({@code --until})
 */
public record SourceRange(List<String> offsets, Optional<Instant> since, Optional<Instant> until) {
  /** The whole source. */
  public static final SourceRange ALL = ofOffsets();

  public SourceRange {
    offsets = List.copyOf(offsets);
  }

  /**
   * Returns a range of offsets.
   *
   * @param offsets ranges such as {@code "100..200"} or {@code "0:100.."}
   */
  public static SourceRange ofOffsets(String... offsets) {
    return new SourceRange(List.of(offsets), Optional.empty(), Optional.empty());
  }

  /**
   * Parses the offsets.
   *
   * @throws InputException if they are malformed
   */
  public RecordRange toRecordRange() {
    return RecordRange.parse(offsets, since, until);
  }

  /** Returns whether this is the whole source. */
  public boolean isUnbounded() {
    return toRecordRange().isUnbounded();
  }

  /**
   * Returns this range as command-line options, or "" for the whole source. The text is persisted
   * in {@code source.json} and compared when a run resumes, so its format must not change.
   */
  public String toOptionText() {
    return Stream.of(
            offsets.stream().map(range -> "--offsets " + range),
            since.stream().map(time -> "--since " + time),
            until.stream().map(time -> "--until " + time))
        .flatMap(Function.identity())
        .collect(Collectors.joining(" "));
  }

  /**
   * Names this part of a source, for error messages.
   *
   * @param sourceName the source's path or URL
   */
  public String describeSource(String sourceName) {
    return (sourceName + " " + toOptionText()).strip();
  }
}
