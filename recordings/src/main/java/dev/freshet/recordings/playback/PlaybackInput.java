package dev.freshet.recordings.playback;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.PurgeFilter;
import dev.freshet.recordings.Recording;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.recordings.transfer.DemonstrationFiles;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.purge.PurgeRule;
import dev.freshet.schemas.wire.EntryKind;
import dev.freshet.schemas.wire.Freshness;
import dev.freshet.schemas.wire.JournalEntry;
import dev.freshet.schemas.wire.RoutedKind;
import java.io.Serializable;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** The ordered, repeatable input of an offline run's learner. */
public sealed interface PlaybackInput extends Serializable {
  /** Opens a stream, which the caller must close. */
  Stream<SourceRecord> open();

  /**
   * The steps of {@code recordedPolicy}, readdressed to {@code policy}, without those that {@code
   * purgeRules} match. Policy lag is measured within the recording.
   */
  record Offline(
      Recording recording, String recordedPolicy, String policy, List<PurgeRule> purgeRules)
      implements PlaybackInput {
    /** Creates an input that omits the steps that have been purged so far. */
    public Offline(Recording recording, String recordedPolicy, String policy) {
      this(recording, recordedPolicy, policy, recording.readPurgeRules(recordedPolicy));
    }

    @Override
    public Stream<SourceRecord> open() {
      return openFiltered(new PurgeFilter(purgeRules));
    }

    /** Returns the number of omitted steps. It reads the recording if there is any rule. */
    public long countPurgedSteps() {
      PurgeFilter purges = new PurgeFilter(purgeRules);
      if (!purgeRules.isEmpty()) {
        try (Stream<SourceRecord> records = openFiltered(purges)) {
          records.forEach(any -> {});
        }
      }
      return purges.getPurgedSteps();
    }

    private Stream<SourceRecord> openFiltered(PurgeFilter purges) {
      return recording
          .open()
          .mapMulti((record, out) -> {
            Optional<Chunk> chunk = record.decodeChunk();
            if (chunk.isEmpty()
                || (chunk.get().origin().policy().equals(recordedPolicy)
                    && !purges.omitsChunk(chunk.get(), record))) {
              byte[] bytes =
                  chunk.isEmpty() || recordedPolicy.equals(policy)
                      ? record.value()
                      : chunk.get().forPolicy(policy).encode();
              out.accept(
                  new SourceRecord(
                      recording.name(),
                      record.partition(),
                      record.offset(),
                      bytes,
                      0,
                      Freshness.RECORDED));
            }
          });
    }

    /** Returns up to 10 policies that have steps in the recording. */
    public List<String> findRecordedPolicies() {
      try (Stream<StoredRecord> records = recording.open()) {
        return records
            .flatMap(record -> record.decodeChunk().stream())
            .map(chunk -> chunk.origin().policy())
            .distinct()
            .limit(10)
            .toList();
      }
    }
  }

  /** The result of {@link DemonstrationFiles#prependTo}. */
  record WithDemonstrations(DemonstrationFiles demonstrations, PlaybackInput input)
      implements PlaybackInput {
    @Override
    public Stream<SourceRecord> open() {
      return Stream.concat(
          demonstrations.readRecords(),
          input
              .open()
              .filter(record ->
                  StoredRecord.decodeChunk(record.bytes())
                      .filter(Chunk::isDemonstration)
                      .isEmpty()));
    }
  }

  /**
   * The inputs of a live run in journal order, for deterministic re-execution.
   *
   * @param ranges the retained offsets of the transitions topic
   * @param configs the config to apply for each attempt, replacing the one in the journal
   */
  record Reproduction(JournalReader journal, List<OffsetRange> ranges, List<String> configs)
      implements PlaybackInput {
    @Override
    public Stream<SourceRecord> open() {
      return openAfter(0);
    }

    /**
     * Opens the inputs after {@code skippedPageCount} pages. {@code configs} omits their attempts.
     */
    Stream<SourceRecord> openAfter(long skippedPageCount) {
      LogReader log = journal.address().open();
      List<Iterator<StoredRecord>> partitions =
          ranges.stream()
              .map(range -> log.readRange(journal.topics().transitions(), range).iterator())
              .toList();
      Iterator<String> attemptConfigs = configs.iterator();
      return journal
          .readEffectivePages(log)
          .skip(skippedPageCount)
          .<SourceRecord>mapMulti((page, out) -> {
            if (page.getOpening() != null) {
              out.accept(
                  SourceRecord.createScheduledInput(
                      journal.policy(),
                      RoutedKind.TIMED_CONFIG,
                      page.getOpening().getUpdates(),
                      attemptConfigs.next().getBytes(UTF_8)));
            }
            page.getEntries().forEach(entry -> out.accept(resolveEntry(entry, partitions)));
          })
          .onClose(log::close);
    }

    private SourceRecord resolveEntry(JournalEntry entry, List<Iterator<StoredRecord>> partitions) {
      if (entry.getKind() == EntryKind.COMMAND) {
        return SourceRecord.createScheduledInput(
            journal.policy(),
            RoutedKind.TIMED_COMMAND,
            entry.getOffset(),
            entry.getCommand().array());
      }
      String topic = journal.topics().transitions();
      Iterator<StoredRecord> remaining =
          entry.getPartition() < partitions.size()
              ? partitions.get(entry.getPartition())
              : Collections.emptyIterator();
      while (remaining.hasNext()) {
        StoredRecord record = remaining.next();
        if (record.offset() == entry.getOffset()) {
          return new SourceRecord(
              topic,
              record.partition(),
              record.offset(),
              record.value(),
              0,
              entry.getKind() == EntryKind.STALE ? Freshness.STALE : Freshness.FRESH);
        }
      }
      throw new InputException(
          "the run learned from offset "
              + entry.getOffset()
              + " of "
              + topic
              + "-"
              + entry.getPartition()
              + ", which is no longer in the log; replay the remaining records with --offsets 0..");
    }
  }
}
