package dev.freshet.runtime.storage;

import java.io.File;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.common.TopicPartition;

/**
 * A segment file of the embedded broker.
 *
 * @param name the path relative to the log directory
 * @param endOffset the base offset of the next segment, or {@link #ACTIVE} if there is none
 */
record LogSegment(
    String name,
    TopicPartition partition,
    long baseOffset,
    long endOffset,
    long bytes,
    long modifiedMillis) {
  static final long ACTIVE = Long.MAX_VALUE;

  private static final Pattern NAME_PATTERN = Pattern.compile("(.+)-(\\d+)/(\\d{20})\\.log");

  /** Lists the segments, with those of each partition in offset order. */
  static List<LogSegment> listSegments(Path logDirectory) {
    List<LogSegment> segments = new ArrayList<>();
    Map<TopicPartition, Long> nextBaseOffsets = new HashMap<>();
    for (String name : LogFiles.listNames(logDirectory).reversed()) {
      Matcher parts = NAME_PATTERN.matcher(name);
      if (parts.matches()) {
        TopicPartition partition =
            new TopicPartition(parts.group(1), Integer.parseInt(parts.group(2)));
        long baseOffset = Long.parseLong(parts.group(3));
        long endOffset =
            Objects.requireNonNullElse(nextBaseOffsets.put(partition, baseOffset), ACTIVE);
        File file = logDirectory.resolve(name).toFile();
        segments.add(
            new LogSegment(
                name, partition, baseOffset, endOffset, file.length(), file.lastModified()));
      }
    }
    return segments.reversed();
  }

  static long sumBytes(List<LogSegment> segments) {
    return segments.stream().mapToLong(LogSegment::bytes).sum();
  }

  String getTopic() {
    return partition.topic();
  }
}
