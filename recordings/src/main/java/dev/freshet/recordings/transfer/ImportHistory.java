package dev.freshet.recordings.transfer;

import dev.freshet.client.Topics;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.ImportMark;
import java.io.IOException;
import java.util.BitSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The imports that the imports topic records, and the steps that they have stored. */
final class ImportHistory {
  /** The number of records, at each end of an earlier import, that decide whether it is read. */
  private static final int SAMPLE_RECORDS = 256;

  /**
   * Persisted: the key, before a partition number, of the mark of that partition's trimmed range.
   */
  static final String TRIM_KEY_PREFIX = "trimmed-";

  private final Map<Integer, Long> trimmedOffsets = new HashMap<>();
  private final LogReader log;
  private final Topics topics;
  private final List<OffsetRange> retainedRanges;

  /** By import id, in the order in which the imports started. */
  private final Map<String, ImportMark> marks = new LinkedHashMap<>();

  ImportHistory(LogReader log, Topics topics) {
    this.log = log;
    this.topics = topics;
    log.readRange(topics.imports(), log.getOffsetRanges(topics.imports()).get(0))
        .forEach(record -> {
          ImportMark mark = AvroCodec.IMPORT_MARK.decode(record.value());
          if (record.key().startsWith(TRIM_KEY_PREFIX)) {
            trimmedOffsets.put(mark.getPartition(), mark.getEnd());
          } else {
            marks.put(record.key(), mark);
          }
        });
    retainedRanges = log.getOffsetRanges(topics.transitions());
  }

  /** Returns the mark of an import that has not started. */
  ImportMark createMark(String importId) {
    OffsetRange range =
        retainedRanges.get(Math.floorMod(importId.hashCode(), retainedRanges.size()));
    return new ImportMark(range.partition(), range.to(), null);
  }

  /** Returns empty also if the marked records have expired or the topic was recreated. */
  Optional<ImportMark> findMark(String importId) {
    return Optional.ofNullable(marks.get(importId))
        .filter(mark -> mark.getPartition() < retainedRanges.size() && isStored(importId, mark));
  }

  private boolean isStored(String importId, ImportMark mark) {
    OffsetRange retainedRange = retainedRanges.get(mark.getPartition());
    if (mark.getEnd() == null) {
      return mark.getStart() <= retainedRange.to();
    }
    if (mark.getStart() < trimmedOffsets.getOrDefault(mark.getPartition(), 0L)) {
      return mark.getEnd() <= retainedRange.to();
    }
    return retainedRange.from() <= mark.getStart()
        && mark.getEnd() <= retainedRange.to()
        && readRecords(importId, getRange(mark)).findAny().isPresent();
  }

  /** Returns the retained offsets that may hold the records of the marked import. */
  OffsetRange getRange(ImportMark mark) {
    return retainedRanges
        .get(mark.getPartition())
        .clamp(mark.getStart(), mark.getEnd() == null ? Long.MAX_VALUE : mark.getEnd());
  }

  Stream<StoredRecord> readRecords(String importId, OffsetRange range) {
    return log.readRange(topics.transitions(), range)
        .filter(record -> record.key().equals(importId));
  }

  /**
   * Returns the marks of the imports that started before {@code importId}. Later ones are ignored,
   * so that a retry selects the same steps as the interrupted attempt.
   */
  private Map<String, ImportMark> getEarlierMarks(String importId) {
    return marks.entrySet().stream()
        .takeWhile(entry -> !entry.getKey().equals(importId))
        .filter(entry -> entry.getValue().getPartition() < retainedRanges.size())
        .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
  }

  /** Returns the longest earlier import that consists of the first steps of {@code file}. */
  Optional<StagedImport> findImportedPrefix(StagedImport file) throws IOException {
    Set<String> earlierIds = getEarlierMarks(file.getImportId()).keySet();
    return earlierIds.isEmpty()
        ? Optional.empty()
        : file.findLongestPrefix(id -> earlierIds.contains(id) && findMark(id).isPresent());
  }

  /** Returns the positions of the steps that imports of other versions of {@code file} stored. */
  BitSet findEditedFileSteps(StagedImport file) throws IOException {
    Map<String, ImportMark> earlierMarks = getEarlierMarks(file.getImportId());
    if (earlierMarks.isEmpty()) {
      return new BitSet();
    }
    StepIndex index = new StepIndex(file);
    for (Map.Entry<String, ImportMark> earlier : earlierMarks.entrySet()) {
      Function<OffsetRange, Stream<Chunk>> readChunks =
          range ->
              readRecords(earlier.getKey(), range)
                  .flatMap(record -> record.decodeChunk().stream())
                  .filter(file::hasSamePolicy);
      OffsetRange range = getRange(earlier.getValue());
      if (readChunks
              .apply(range.clamp(0, range.from() + SAMPLE_RECORDS))
              .anyMatch(index::containsAnyStep)
          || readChunks
              .apply(range.clamp(range.to() - SAMPLE_RECORDS, range.to()))
              .anyMatch(index::containsAnyStep)) {
        index.addImport(readChunks.apply(range));
      }
    }
    return index.findStoredSteps();
  }
}
