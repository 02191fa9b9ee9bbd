package dev.freshet.recordings.playback;

import static java.util.Objects.requireNonNull;

import dev.freshet.client.Topics;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.EntryKind;
import dev.freshet.schemas.wire.JournalOpening;
import dev.freshet.schemas.wire.JournalPage;
import java.io.Serializable;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads the order in which one policy's learner processed its inputs, excluding inputs that a
 * restore rolled back.
 */
public record JournalReader(
    LogReader.Address address, Topics topics, String policy, OffsetRange range)
    implements Serializable {
  /**
   * An execution attempt, and the number of its journal pages that are effective. {@code opening}
   * is null if its first pages were trimmed.
   */
  private record Attempt(@Nullable JournalOpening opening, long pageCount, long firstGapPage) {}

  /**
   * Returns the config of each effective attempt, oldest first, or an empty list if part of the run
   * cannot be reproduced.
   */
  public List<String> readConfigs() {
    try (LogReader log = address.open()) {
      List<Attempt> chain = List.copyOf(readAttemptChain(log).values());
      JournalOpening firstOpening = chain.isEmpty() ? null : chain.getFirst().opening();
      return firstOpening == null || firstOpening.getParent() != null
          ? List.of()
          : chain.stream().map(attempt -> requireNonNull(attempt.opening()).getConfig()).toList();
    }
  }

  /** Returns whether the journal has no gap between its oldest retained page and its end. */
  public boolean isContiguous() {
    try (LogReader log = address.open()) {
      return !readAttemptChain(log).isEmpty();
    }
  }

  /** Returns the pages that no restore rolled back, in order. */
  Stream<JournalPage> readEffectivePages(LogReader log) {
    Map<String, Attempt> attempts = readAttemptChain(log);
    return readAllPages(log)
        .filter(page ->
            attempts.containsKey(page.getLife())
                && page.getNumber() < attempts.get(page.getLife()).pageCount());
  }

  private Stream<JournalPage> readAllPages(LogReader log) {
    return log.readRange(topics.journal(), range)
        .filter(record -> record.key().equals(policy))
        .map(record -> AvroCodec.JOURNAL_PAGE.decode(record.value()));
  }

  /**
   * Follows restored checkpoints from the latest attempt back to the first that is retained, and
   * returns that chain oldest first.
   */
  private Map<String, Attempt> readAttemptChain(LogReader log) {
    SequencedMap<String, Attempt> attemptsById = new LinkedHashMap<>();
    readAllPages(log)
        .forEach(page -> {
          Attempt attempt =
              page.getOpening() != null
                  ? new Attempt(page.getOpening(), 0, Long.MAX_VALUE)
                  : attemptsById.get(page.getLife());
          if (attempt == null && range.from() > 0) {
            attempt = new Attempt(null, page.getNumber(), Long.MAX_VALUE);
          }
          if (attempt != null && page.getNumber() == attempt.pageCount()) {
            boolean hasGap =
                page.getEntries().stream().anyMatch(entry -> entry.getKind() == EntryKind.GAP);
            attemptsById.put(
                page.getLife(),
                new Attempt(
                    attempt.opening(),
                    attempt.pageCount() + 1,
                    Math.min(
                        attempt.firstGapPage(), hasGap ? attempt.pageCount() : Long.MAX_VALUE)));
          }
        });
    SequencedMap<String, Attempt> chain = new LinkedHashMap<>();
    String attemptId = attemptsById.isEmpty() ? null : attemptsById.lastEntry().getKey();
    for (long pageCount =
            attemptId == null ? 0 : requireNonNull(attemptsById.get(attemptId)).pageCount();
        attemptId != null; ) {
      Attempt attempt = attemptsById.remove(attemptId);
      if (attempt == null && range.from() > 0) {
        break;
      }
      if (attempt == null
          || attempt.pageCount() < pageCount
          || attempt.firstGapPage() < pageCount) {
        return Map.of();
      }
      chain.putFirst(attemptId, new Attempt(attempt.opening(), pageCount, attempt.firstGapPage()));
      JournalOpening opening = attempt.opening();
      if (opening == null) {
        break;
      }
      attemptId = opening.getParent();
      pageCount = opening.getParentPages();
    }
    return Collections.unmodifiableMap(chain);
  }
}
