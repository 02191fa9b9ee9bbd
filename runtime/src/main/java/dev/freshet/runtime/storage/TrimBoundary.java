package dev.freshet.runtime.storage;

import dev.freshet.client.Topics;
import dev.freshet.schemas.wire.Progress;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import org.apache.kafka.common.TopicPartition;

/**
 * Finds the offsets below which no retained checkpoint needs the log.
 *
 * <p>A restore reads from the source offsets in a checkpoint. A recovery also reads the journal
 * from the checkpoint's position, and the chunks that were then in flight. Those two are bounded by
 * a sample of the log and of the learner's offsets that was taken before the checkpoint began.
 */
final class TrimBoundary {
  private final CheckpointDirectory checkpoints;
  private final Topics topics;

  /** The latest sample for each highest checkpoint id. It precedes every later checkpoint. */
  private final NavigableMap<Long, Map<TopicPartition, Long>> samples = new TreeMap<>();

  private long learnerStartMillis;
  private long resolvedCheckpointId = -1;
  private Map<TopicPartition, Long> safeOffsets = Map.of();

  TrimBoundary(CheckpointDirectory checkpoints, Topics topics) {
    this.checkpoints = checkpoints;
    this.topics = topics;
  }

  /** Records a sample, and returns the offset before which each partition may be deleted. */
  Map<TopicPartition, Long> updateSafeOffsets(List<LogSegment> segments, Progress progress)
      throws IOException {
    if (progress.getStarted() != learnerStartMillis) {
      // A restarted learner may be behind the earlier samples.
      learnerStartMillis = progress.getStarted();
      samples.clear();
    }
    List<StoredCheckpoint> latestFirst = checkpoints.listCheckpoints();
    samples.put(
        latestFirst.isEmpty() ? 0 : latestFirst.getFirst().getId(),
        createSample(segments, progress));
    List<StoredCheckpoint> completed =
        latestFirst.stream()
            .filter(checkpoint -> Files.exists(checkpoint.getMetadataFile()))
            .toList();
    // The fallback of a single checkpoint is the whole log.
    if (completed.size() >= DurableCheckpointStorage.RETAINED_CHECKPOINTS) {
      try {
        resolveCheckpoint(completed.getLast(), progress);
      } catch (NoSuchFileException | FileNotFoundException e) {
        // Flink has just subsumed the checkpoint.
      }
    }
    return safeOffsets;
  }

  /** A partition's last record is retained, because a recovery identifies its position by it. */
  private Map<TopicPartition, Long> createSample(List<LogSegment> segments, Progress progress) {
    Map<TopicPartition, Long> offsets = new HashMap<>();
    segments.stream()
        .filter(segment -> segment.bytes() > 0)
        .forEach(segment -> offsets.put(segment.partition(), segment.baseOffset()));
    List<Long> processedOffsets = progress.getOffsets();
    offsets.replaceAll((partition, offset) ->
        partition.topic().equals(topics.transitions())
            ? Math.min(
                offset,
                partition.partition() < processedOffsets.size()
                    ? processedOffsets.get(partition.partition())
                    : 0)
            : offset);
    return offsets;
  }

  private void resolveCheckpoint(StoredCheckpoint oldest, Progress progress) throws IOException {
    Map.Entry<Long, Map<TopicPartition, Long>> sample = samples.lowerEntry(oldest.getId());
    // Only a report after the checkpoint shows that the learner did not restart before it.
    if (sample == null
        || oldest.getId() == resolvedCheckpointId
        || progress.getTime() <= Files.getLastModifiedTime(oldest.getMetadataFile()).toMillis()) {
      return;
    }
    Map<TopicPartition, Long> sourceOffsets =
        new CheckpointMetadataFile(oldest.getMetadataFile()).readSourceOffsets();
    Set<String> sourceTopics = Set.of(topics.transitions(), topics.decisions());
    Map<TopicPartition, Long> offsets = new HashMap<>(sample.getValue());
    // A restore verifies the timestamp of the record before each source offset.
    offsets.replaceAll((partition, offset) ->
        sourceTopics.contains(partition.topic())
            ? Math.min(offset, sourceOffsets.getOrDefault(partition, 0L) - 1)
            : offset);
    safeOffsets = offsets;
    resolvedCheckpointId = oldest.getId();
    samples.headMap(sample.getKey()).clear();
  }

  /** Returns whether a checkpoint of this execution has determined the safe offsets. */
  boolean isResolved() {
    return resolvedCheckpointId >= 0;
  }
}
