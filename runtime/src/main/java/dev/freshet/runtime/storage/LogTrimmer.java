package dev.freshet.runtime.storage;

import dev.freshet.client.Topics;
import dev.freshet.client.kafka.RecordDeleter;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.recordings.transfer.RecordingImporter;
import dev.freshet.schemas.wire.Progress;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.kafka.common.TopicPartition;

/** Deletes the oldest segments of a run's embedded log when it exceeds {@code log.max_size}. */
final class LogTrimmer {
  /** Makes Kafka free the disk space of deleted records in about a second, and not in minutes. */
  static final Map<String, String> BROKER_OVERRIDES =
      Map.of(
          "log.initial.task.delay.ms",
          "1000",
          "log.retention.check.interval.ms",
          "500",
          "log.segment.delete.delay.ms",
          "500");

  /** A topic below the limit divided by this is not trimmed, so that reports keep their history. */
  private static final int SMALL_TOPIC_DIVISOR = 16;

  /** A topic's active segments roll when they exceed the limit divided by this. */
  private static final int SEGMENT_DIVISOR = 32;

  private final long maxBytes;
  private final Topics topics;
  private final EmbeddedLog log;
  private final RecordDeleter deleter;
  private final TrimBoundary boundary;
  private final Set<String> rollingTopics = new HashSet<>();

  LogTrimmer(long maxBytes, LockedRunDirectory directory, TopicInspector inspector) {
    this.maxBytes = maxBytes;
    topics = inspector.getTopics();
    log = directory.getLog();
    deleter = new RecordDeleter(inspector);
    boundary =
        new TrimBoundary(new CheckpointDirectory(directory.files.getCheckpointDirectory()), topics);
  }

  /**
   * Returns the topics that grow without bound. Commands are few, and a restarted job needs its
   * ownership record among them. Purge rules must outlive their steps, so their topic is not
   * trimmed either.
   */
  static Set<String> getTrimmableTopics(Topics topics) {
    return Set.of(
        topics.transitions(),
        topics.decisions(),
        topics.events(),
        topics.journal(),
        topics.deadLetters());
  }

  /** Trims the log as far as is necessary and safe, and returns its remaining size in bytes. */
  long trimLog(List<LogSegment> listedSegments, Progress progress) throws IOException {
    List<LogSegment> segments =
        listedSegments.stream().filter(segment -> !log.isReleased(segment.name())).toList();
    rollLargeSegments(segments);
    Map<TopicPartition, Long> safeOffsets =
        new HashMap<>(boundary.updateSafeOffsets(segments, progress));
    Set<String> trimmableTopics = getTrimmableTopics(topics);
    safeOffsets.keySet().removeIf(partition -> !trimmableTopics.contains(partition.topic()));
    List<LogSegment> selected = selectSegments(segments, safeOffsets, maxBytes);
    if (!selected.isEmpty()) {
      deleteSegments(selected);
    }
    return LogSegment.sumBytes(segments) - LogSegment.sumBytes(selected);
  }

  /** Returns whether the checkpoints of this execution have allowed any trimming yet. */
  boolean canTrim() {
    return boundary.isResolved();
  }

  private void rollLargeSegments(List<LogSegment> segments) {
    Map<String, Long> activeBytes =
        sumBytesByTopic(
            segments.stream().filter(segment -> segment.endOffset() == LogSegment.ACTIVE).toList());
    for (String topic : getTrimmableTopics(topics)) {
      boolean isLarge = activeBytes.getOrDefault(topic, 0L) > maxBytes / SEGMENT_DIVISOR;
      if (isLarge != rollingTopics.contains(topic)) {
        deleter.setShortSegments(topic, isLarge);
        if (isLarge) {
          rollingTopics.add(topic);
        } else {
          rollingTopics.remove(topic);
        }
      }
    }
  }

  /**
   * Selects the oldest deletable segments, until the log is 10% below {@code maxBytes}. The
   * selection is a prefix of each partition.
   */
  static List<LogSegment> selectSegments(
      List<LogSegment> segments, Map<TopicPartition, Long> safeOffsets, long maxBytes) {
    long remainingBytes = LogSegment.sumBytes(segments);
    List<LogSegment> selected = new ArrayList<>();
    if (remainingBytes <= maxBytes) {
      return selected;
    }
    Map<String, Long> topicBytes = sumBytesByTopic(segments);
    // Modification times need not follow offsets, as in a copied directory.
    Queue<Deque<LogSegment>> partitions =
        new PriorityQueue<>(
            Comparator.comparingLong(partition -> partition.getFirst().modifiedMillis()));
    partitions.addAll(
        segments.stream()
            .filter(
                segment -> segment.endOffset() <= safeOffsets.getOrDefault(segment.partition(), 0L))
            .collect(
                Collectors.groupingBy(
                    LogSegment::partition, Collectors.toCollection(ArrayDeque::new)))
            .values());
    while (remainingBytes > maxBytes - maxBytes / 10 && !partitions.isEmpty()) {
      Deque<LogSegment> partition = partitions.remove();
      LogSegment segment = partition.removeFirst();
      if (topicBytes.getOrDefault(segment.getTopic(), 0L) > maxBytes / SMALL_TOPIC_DIVISOR) {
        selected.add(segment);
        remainingBytes -= segment.bytes();
        topicBytes.merge(segment.getTopic(), -segment.bytes(), Long::sum);
        if (!partition.isEmpty()) {
          partitions.add(partition);
        }
      }
    }
    return selected;
  }

  private static Map<String, Long> sumBytesByTopic(List<LogSegment> segments) {
    return segments.stream()
        .collect(
            Collectors.groupingBy(
                LogSegment::getTopic, HashMap::new, Collectors.summingLong(LogSegment::bytes)));
  }

  private void deleteSegments(List<LogSegment> segments) throws IOException {
    Map<TopicPartition, Long> startOffsets = new HashMap<>();
    segments.forEach(segment -> startOffsets.put(segment.partition(), segment.endOffset()));
    startOffsets.forEach((partition, offset) -> {
      if (partition.topic().equals(topics.transitions())) {
        RecordingImporter.markTrimmed(topics, partition.partition(), offset);
      }
    });
    log.releaseSegments(segments.stream().map(LogSegment::name).toList());
    startOffsets.forEach(deleter::deleteRecords);
  }
}
