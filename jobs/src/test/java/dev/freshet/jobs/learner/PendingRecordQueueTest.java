package dev.freshet.jobs.learner;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.jobs.routing.RoutedRecordCodec;
import dev.freshet.learning.LearnerInput;
import dev.freshet.learning.LearnerInput.OffsetMarker;
import dev.freshet.learning.LearnerInput.Position;
import dev.freshet.recordings.playback.SourceRecord;
import dev.freshet.schemas.wire.RoutedKind;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class PendingRecordQueueTest {
  private final PendingRecordQueue queue = new PendingRecordQueue("section");

  private void addRecord(RoutedKind kind, int partition, long offset) {
    byte[] routed =
        RoutedRecordCodec.encodeRecord(
            kind, new SourceRecord("topic", partition, offset, new byte[0], 0));
    queue.removeSupersededMarker(routed);
    queue.addLast(routed);
  }

  @Test
  void keepsOnlyTheLatestTrailingMarkerOfEachPartition() {
    addRecord(RoutedKind.PASSED, 0, 0);
    addRecord(RoutedKind.UNDECODABLE, 0, 1);
    for (long offset = 2; offset < 100; offset++) {
      addRecord(RoutedKind.PASSED, 0, offset);
      addRecord(RoutedKind.PASSED, 1, offset);
    }

    List<LearnerInput> inputs = new ArrayList<>();
    for (; !queue.isEmpty(); queue.removeFirst()) {
      inputs.add(queue.peekInput());
    }
    assertThat(inputs)
        .containsExactly(
            new OffsetMarker(new Position(0, 0)),
            new LearnerInput.UnroutableRecord(new Position(0, 1), false),
            new OffsetMarker(new Position(0, 99)),
            new OffsetMarker(new Position(1, 99)));
  }
}
