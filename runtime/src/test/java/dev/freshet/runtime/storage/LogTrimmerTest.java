package dev.freshet.runtime.storage;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Test;

class LogTrimmerTest {
  private static final TopicPartition STEPS = new TopicPartition("transitions", 0);
  private static final TopicPartition EVENTS = new TopicPartition("events", 0);

  /** 1,040 bytes. The events are the oldest, and the steps' modification times are descending. */
  private static List<LogSegment> createSegments() {
    List<LogSegment> segments = new ArrayList<>();
    segments.add(new LogSegment("events", EVENTS, 0, 10, 40, 0));
    for (int index = 0; index < 10; index++) {
      segments.add(
          new LogSegment("steps" + index, STEPS, 10L * index, 10L * index + 10, 100, 100 - index));
    }
    return segments;
  }

  private static List<String> selectNames(long safeOffset, long maxBytes) {
    return LogTrimmer.selectSegments(
            createSegments(), Map.of(STEPS, safeOffset, EVENTS, 10L), maxBytes)
        .stream()
        .map(LogSegment::name)
        .toList();
  }

  @Test
  void selectsNothingWithinLimit() {
    assertThat(selectNames(100, 1040)).isEmpty();
  }

  @Test
  void selectsPrefixOfLargeTopicUntilBelowLimit() {
    assertThat(selectNames(100, 1000)).containsExactly("steps0", "steps1");
  }

  @Test
  void retainsSegmentThatContainsSafeOffset() {
    assertThat(selectNames(19, 100)).containsExactly("events", "steps0");
  }
}
