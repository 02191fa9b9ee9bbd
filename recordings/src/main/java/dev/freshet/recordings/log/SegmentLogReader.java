package dev.freshet.recordings.log;

import static java.util.Objects.requireNonNullElse;

import dev.freshet.client.FailureException;
import dev.freshet.recordings.LazyStreams;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.record.internal.ControlRecordType;
import org.apache.kafka.common.record.internal.FileRecords;
import org.apache.kafka.common.record.internal.RecordBatch;
import org.apache.kafka.common.utils.Utils;
import org.jspecify.annotations.Nullable;

/**
 * Reads a broker's log segment files directly, because starting a broker on them would modify them.
 */
final class SegmentLogReader implements LogReader {
  private final Path logDirectory;
  private final Set<FileRecords> openSegments = new HashSet<>();

  /**
   * Whether each transaction committed, by partition directory, producer id and end marker offset.
   */
  private final Map<Path, Map<Long, NavigableMap<Long, Boolean>>> transactionOutcomes =
      new HashMap<>();

  SegmentLogReader(Path logDirectory) {
    this.logDirectory = logDirectory;
  }

  private Path getPartitionDirectory(String topic, int partition) {
    return logDirectory.resolve(topic + "-" + partition);
  }

  @Override
  public List<OffsetRange> getOffsetRanges(String topic) {
    return IntStream.iterate(0, p -> Files.isDirectory(getPartitionDirectory(topic, p)), p -> p + 1)
        .mapToObj(p -> readOffsetRange(getPartitionDirectory(topic, p), p))
        .toList();
  }

  private OffsetRange readOffsetRange(Path directory, int partition) {
    NavigableMap<Long, Path> segments = listSegments(directory);
    if (segments.isEmpty()) {
      return new OffsetRange(partition, 0, 0);
    }
    long lastBaseOffset = segments.lastKey();
    return new OffsetRange(
        partition,
        segments.firstKey(),
        readBatches(directory, lastBaseOffset)
            .mapToLong(RecordBatch::nextOffset)
            .max()
            .orElse(lastBaseOffset));
  }

  /** Lists the segment files by base offset. */
  private static NavigableMap<Long, Path> listSegments(Path directory) {
    NavigableMap<Long, Path> segments = new TreeMap<>();
    try (DirectoryStream<Path> files =
        Files.newDirectoryStream(directory, "[0-9]".repeat(20) + ".log")) {
      files.forEach(file ->
          segments.put(Long.parseLong(file.getFileName().toString().substring(0, 20)), file));
    } catch (IOException e) {
      throw InputException.forFile(directory, e);
    }
    return segments;
  }

  @Override
  public long findOffsetForTime(String topic, OffsetRange range, long millis) {
    return readRange(topic, range)
        .filter(record -> record.timestamp() >= millis)
        .findFirst()
        .map(StoredRecord::offset)
        .orElse(range.to());
  }

  @Override
  public Stream<StoredRecord> readRange(String topic, OffsetRange range) {
    Path directory = getPartitionDirectory(topic, range.partition());
    NavigableMap<Long, Path> segments = listSegments(directory);
    if (range.from() < range.to() && !segments.isEmpty() && range.from() < segments.firstKey()) {
      throw createTrimmedException(directory);
    }
    return readBatches(directory, range.from())
        .takeWhile(batch -> batch.baseOffset() < range.to())
        .filter(batch ->
            batch.nextOffset() > range.from()
                && !batch.isControlBatch()
                && isCommitted(directory, batch))
        .flatMap(batch -> readRecords(directory, range.partition(), batch))
        .filter(record -> range.contains(record.offset()));
  }

  private static FailureException createTrimmedException(Path directory) {
    return new FailureException(
        "the requested records of "
            + directory
            + " have been trimmed (log.max_size); select later ones with --since, or stop the run first");
  }

  private static Stream<StoredRecord> readRecords(
      Path directory, int partition, RecordBatch batch) {
    if (!batch.isValid()) {
      throw new InputException(directory + " is corrupt at offset " + batch.baseOffset());
    }
    return StreamSupport.stream(batch.spliterator(), false)
        .map(record ->
            new StoredRecord(
                partition,
                record.offset(),
                record.timestamp(),
                record.hasKey() ? Utils.utf8(record.key()) : "",
                record.hasValue() ? Utils.toArray(record.value()) : new byte[0]));
  }

  private boolean isCommitted(Path directory, RecordBatch batch) {
    if (!batch.isTransactional()) {
      return true;
    }
    Map.Entry<Long, Boolean> outcome =
        transactionOutcomes
            .computeIfAbsent(directory, this::readTransactionOutcomes)
            .getOrDefault(batch.producerId(), Collections.emptyNavigableMap())
            .higherEntry(batch.lastOffset());
    return outcome != null && outcome.getValue();
  }

  private Map<Long, NavigableMap<Long, Boolean>> readTransactionOutcomes(Path directory) {
    Map<Long, NavigableMap<Long, Boolean>> found = new HashMap<>();
    readBatches(directory, 0)
        .filter(RecordBatch::isControlBatch)
        .forEach(marker ->
            found
                .computeIfAbsent(marker.producerId(), any -> new TreeMap<>())
                .put(
                    marker.baseOffset(),
                    ControlRecordType.parse(marker.iterator().next().key())
                        == ControlRecordType.COMMIT));
    return found;
  }

  /**
   * Reads batches from the start of the segment that contains {@code offset}. The stream ends at a
   * batch that a crash truncated.
   */
  private Stream<RecordBatch> readBatches(Path directory, long offset) {
    NavigableMap<Long, Path> segments = listSegments(directory);
    Iterator<Path> files =
        segments.tailMap(requireNonNullElse(segments.floorKey(offset), 0L)).values().iterator();
    return LazyStreams.generate(
        directory,
        new LazyStreams.Source<>() {
          private @Nullable FileRecords segment;
          private Iterator<? extends RecordBatch> batches = Collections.emptyIterator();

          @Override
          public @Nullable RecordBatch readNext() throws IOException {
            try {
              while (!batches.hasNext() && files.hasNext()) {
                if (segment != null) {
                  segment.close();
                  openSegments.remove(segment);
                }
                segment = FileRecords.open(files.next().toFile(), false);
                openSegments.add(segment);
                batches = segment.batchIterator();
              }
              return batches.hasNext() ? batches.next() : null;
            } catch (NoSuchFileException e) {
              throw createTrimmedException(directory);
            } catch (KafkaException e) {
              throw new InputException(directory + " is corrupt: " + e.getMessage(), e);
            }
          }
        });
  }

  @Override
  public void close() {
    openSegments.forEach(segment -> LazyStreams.toCloseHandler(segment).run());
  }
}
