package dev.freshet.recordings.playback;

import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.wire.JournalOpening;
import dev.freshet.schemas.wire.JournalPage;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Reads the inputs that a learner processed after one of its checkpoints, in journal order.
 *
 * @param journal a journal that is complete from the position of the restored checkpoint
 * @param ranges the retained offsets of the transitions topic
 */
public record JournalTail(JournalReader journal, List<OffsetRange> ranges) implements Serializable {
  /** The position in the journal after the first {@code pageCount} pages of an attempt. */
  public record Position(String attemptId, long pageCount) {}

  /**
   * The part of a journal that follows a position.
   *
   * @param configYaml the config that was in effect at that position
   * @param records the inputs, which the caller must close
   * @param end the position after the last input
   */
  public record Inputs(String configYaml, Stream<SourceRecord> records, Position end) {}

  /**
   * Opens the inputs after {@code start}, or all inputs if it is empty.
   *
   * @param startConfig the config at {@code start}, which is used if the journal no longer has it
   * @return empty if {@code start} is not in the journal's range
   */
  public Optional<Inputs> openAfter(Optional<Position> start, Optional<String> startConfig) {
    boolean isStartFound = start.isEmpty();
    Optional<String> configYaml = startConfig;
    List<String> laterConfigs = new ArrayList<>();
    long skippedPageCount = 0;
    Position end = new Position("", 0);
    try (LogReader log = journal.address().open()) {
      if (start.isPresent()
          && log.getOffsetRanges(journal.topics().journal()).getFirst().from()
              > journal.range().from()) {
        // The job trims its journal only after it has taken checkpoints beyond this range.
        return Optional.empty();
      }
      for (Iterator<JournalPage> pages = journal.readEffectivePages(log).iterator();
          pages.hasNext(); ) {
        JournalPage page = pages.next();
        end = new Position(page.getLife(), page.getNumber() + 1);
        Optional<String> pageConfig =
            Optional.ofNullable(page.getOpening()).map(JournalOpening::getConfig);
        if (isStartFound) {
          pageConfig.ifPresent(laterConfigs::add);
        } else {
          configYaml = pageConfig.isPresent() ? pageConfig : configYaml;
          skippedPageCount++;
          isStartFound = start.equals(Optional.of(end));
        }
      }
    }
    return isStartFound
        ? Optional.of(
            new Inputs(
                start.isEmpty() ? laterConfigs.getFirst() : configYaml.orElseThrow(),
                new PlaybackInput.Reproduction(journal, ranges, laterConfigs)
                    .openAfter(skippedPageCount),
                end))
        : Optional.empty();
  }
}
