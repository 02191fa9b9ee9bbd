package dev.freshet.runtime.storage;

import dev.freshet.schemas.util.FileSync;
import java.io.IOException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.record.internal.FileRecords;
import org.apache.kafka.common.record.internal.RecordBatch;

/** The files in a Kafka log directory, by their names relative to that directory. */
final class LogFiles {
  static final String CLEAN_SHUTDOWN_MARKER = ".kafka_cleanshutdown";

  /** What a file holds, which determines how it is verified and whether it can be replaced. */
  enum FileType {
    /**
     * Indexes, producer snapshots and offset checkpoints, which Kafka rebuilds from the segments.
     */
    DERIVED(
        "(.*\\.(index|timeindex|txnindex|snapshot)|.*-checkpoint|.*/quorum-state|\\.kafka_cleanshutdown)"),
    /** Weights and credits, which a learner publishes again, and Kafka's own compacted topics. */
    TRANSIENT_SEGMENT(
        "(.*\\.(weights|credits)|__consumer_offsets|__transaction_state)-\\d+/\\d{20}\\.log"),
    /** The list of topics. Kafka deletes the partitions of a topic that is not in it. */
    METADATA_SEGMENT("__cluster_metadata-0/\\d{20}\\.log"),
    /** A segment that Kafka may replace at any time. */
    COMPACTED_SEGMENT(".*\\.(imports|purges)-\\d+/\\d{20}\\.log"),
    /** A segment that only grows. */
    DATA_SEGMENT(".*/\\d{20}\\.log"),
    /** The ids of the cluster and its topics, and snapshots of its metadata, which never change. */
    METADATA("meta\\.properties|.*/partition\\.metadata|.*\\.checkpoint");

    private final Pattern pattern;

    FileType(String regex) {
      pattern = Pattern.compile(regex);
    }

    boolean isSegment() {
      return this != DERIVED && this != METADATA;
    }

    /** Returns whether a checksum stays valid while the broker runs. */
    boolean isAppendOnly() {
      return this == DATA_SEGMENT || this == METADATA_SEGMENT || this == METADATA;
    }

    boolean isReplaceable() {
      return this == DERIVED || this == TRANSIENT_SEGMENT;
    }
  }

  private LogFiles() {}

  /** Returns the first matching type, or empty for a lock file or temporary file. */
  static Optional<FileType> findType(String name) {
    return Stream.of(FileType.values())
        .filter(type -> type.pattern.matcher(name).matches())
        .findFirst();
  }

  static FileType getType(String name) {
    return findType(name).orElseThrow();
  }

  /** Lists the files that have a type. Tolerates a broker that deletes files meanwhile. */
  static List<String> listNames(Path logDirectory) {
    List<String> names = new ArrayList<>();
    for (String entry : listEntries(logDirectory)) {
      names.add(entry);
      listEntries(logDirectory.resolve(entry)).forEach(name -> names.add(entry + "/" + name));
    }
    return names.stream().filter(name -> findType(name).isPresent()).sorted().toList();
  }

  private static List<String> listEntries(Path directory) {
    String[] entries = directory.toFile().list();
    return entries == null ? List.of() : List.of(entries);
  }

  /** Syncs each segment that cannot be replaced. {@code logDirectory} need not exist. */
  static void syncSegments(Path logDirectory) throws IOException {
    for (String name : listNames(logDirectory)) {
      if (getType(name).isSegment() && !getType(name).isReplaceable()) {
        try {
          FileSync.syncToDisk(logDirectory.resolve(name));
        } catch (NoSuchFileException e) {
          // Kafka has compacted the segment, and synced its replacement.
        }
      }
    }
  }

  /**
   * Returns the position after the last of the complete record batches that follow {@code start}.
   *
   * @param verifyBatches whether to stop at a batch that does not match its own checksum
   */
  static long findEndOfBatches(Path segment, long start, boolean verifyBatches) throws IOException {
    long end = start;
    try (FileRecords records = FileRecords.open(segment.toFile(), /* mutable= */ false)) {
      for (RecordBatch batch : records.batchesFrom(Math.toIntExact(start))) {
        if (verifyBatches && !batch.isValid()) {
          break;
        }
        end += batch.sizeInBytes();
      }
    } catch (KafkaException e) {
      // The bytes at this position are not a batch header.
    }
    return end;
  }
}
