package dev.freshet.recordings;

import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.InputException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Selects records by offset and timestamp. All intervals are half-open.
 *
 * @param offsets the range for each partition, with {@link #ALL_PARTITIONS} as the default entry;
 *     if the map is not empty, partitions with no entry are excluded
 */
public record RecordRange(
    Map<Integer, OffsetRange> offsets, Optional<Instant> since, Optional<Instant> until) {
  private static final int ALL_PARTITIONS = -1;
  private static final Pattern OFFSETS_PATTERN =
      Pattern.compile("(?:(\\d{1,9}):)?(\\d{1,18})?\\.\\.(\\d{1,18})?");

  /** Parses offset ranges of the form {@code [PARTITION:][FROM]..[TO]}. */
  public static RecordRange parse(
      List<String> offsets, Optional<Instant> since, Optional<Instant> until) {
    Map<Integer, OffsetRange> ranges = new TreeMap<>();
    for (String text : offsets) {
      Matcher matcher = OFFSETS_PATTERN.matcher(text);
      if (!matcher.matches()) {
        throw new InputException(
            "--offsets must be FROM..TO or PARTITION:FROM..TO, not " + InputException.quote(text));
      }
      OffsetRange range =
          new OffsetRange(
              (int) parseRegexGroup(matcher, 1, ALL_PARTITIONS),
              parseRegexGroup(matcher, 2, 0),
              parseRegexGroup(matcher, 3, Long.MAX_VALUE));
      if (range.from() >= range.to() || ranges.put(range.partition(), range) != null) {
        throw new InputException(
            "--offsets " + text + " is an empty range, or repeats a partition");
      }
    }
    return new RecordRange(ranges, since, until);
  }

  private static long parseRegexGroup(Matcher matcher, int group, long defaultValue) {
    return matcher.group(group) == null ? defaultValue : Long.parseLong(matcher.group(group));
  }

  public boolean isUnbounded() {
    return offsets.isEmpty() && since.isEmpty() && until.isEmpty();
  }

  /**
   * Resolves the selection against the topic's retained records. Throws if requested offsets have
   * expired.
   */
  public List<OffsetRange> resolveForTopic(LogReader log, String topic) {
    List<OffsetRange> retained = log.getOffsetRanges(topic);
    if (retained.isEmpty()) {
      throw new InputException("the log has no topic " + InputException.quote(topic));
    }
    checkPartitions(retained.size());
    return retained.stream()
        .map(range ->
            applyOffsetBounds(range)
                .clamp(
                    since
                        .map(time -> log.findOffsetForTime(topic, range, time.toEpochMilli()))
                        .orElse(0L),
                    until
                        .map(time -> log.findOffsetForTime(topic, range, time.toEpochMilli()))
                        .orElse(Long.MAX_VALUE)))
        .toList();
  }

  /** Resolves the selection to a range of file rows. */
  public OffsetRange resolveForFile() {
    if (since.isPresent() || until.isPresent()) {
      throw new InputException(
          "a recording file has no timestamps; select its steps with --offsets");
    }
    checkPartitions(1);
    return applyOffsetBounds(OffsetRange.ALL_ROWS);
  }

  private void checkPartitions(int partitionCount) {
    if (offsets.keySet().stream().anyMatch(partition -> partition >= partitionCount)) {
      throw new InputException(
          "--offsets names a partition that does not exist; the highest is "
              + (partitionCount - 1));
    }
  }

  private OffsetRange applyOffsetBounds(OffsetRange retained) {
    OffsetRange requested = offsets.getOrDefault(retained.partition(), offsets.get(ALL_PARTITIONS));
    if (requested == null) {
      return offsets.isEmpty() ? retained : retained.clamp(0, 0);
    }
    if (requested.from() > 0 && requested.from() < retained.from()) {
      throw new InputException(
          "partition " + retained.partition() + " has expired up to offset " + retained.from());
    }
    return retained.clamp(requested.from(), requested.to());
  }
}
