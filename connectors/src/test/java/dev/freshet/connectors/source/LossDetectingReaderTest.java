package dev.freshet.connectors.source;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import dev.freshet.recordings.playback.SourceRecord;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LossDetectingReaderTest {
  private static final long RESTORED_OFFSET = 50;
  private static final long RESTORED_TIMESTAMP = 1000;

  private final CompletableFuture<Map<Integer, PartitionState>> brokerResponse =
      new CompletableFuture<>();
  private final List<KafkaPartitionSplit> assignedSplits = new ArrayList<>();
  private final List<SourceRecord> records = new ArrayList<>();

  /** Stands in for the Kafka reader: it only keeps its splits. */
  private final class SplitHolder implements SourceReader<SourceRecord, KafkaPartitionSplit> {
    @Override
    public void addSplits(List<KafkaPartitionSplit> splits) {
      assignedSplits.addAll(splits);
    }

    @Override
    public List<KafkaPartitionSplit> snapshotState(long checkpointId) {
      return assignedSplits;
    }

    @Override
    public InputStatus pollNext(ReaderOutput<SourceRecord> output) {
      return InputStatus.NOTHING_AVAILABLE;
    }

    @Override
    public CompletableFuture<Void> isAvailable() {
      return new CompletableFuture<>();
    }

    @Override
    public void start() {}

    @Override
    public void notifyNoMoreSplits() {}

    @Override
    public void close() {}
  }

  private final class CollectingOutput implements ReaderOutput<SourceRecord> {
    @Override
    public void collect(SourceRecord record) {
      records.add(record);
    }

    @Override
    public void collect(SourceRecord record, long timestamp) {
      records.add(record);
    }

    @Override
    public SourceOutput<SourceRecord> createOutputForSplit(String splitId) {
      return this;
    }

    @Override
    public void releaseOutputForSplit(String splitId) {}

    @Override
    public void emitWatermark(Watermark watermark) {}

    @Override
    public void markIdle() {}

    @Override
    public void markActive() {}
  }

  private LossDetectingReader restoreReader(DataLossPolicy policy) {
    LossDetectingReader reader =
        new LossDetectingReader(
            new SplitHolder(), new HashMap<>(), splits -> brokerResponse.join(), policy);
    KafkaPartitionSplit split =
        new KafkaPartitionSplit(new TopicPartition("topic", 0), RESTORED_OFFSET);
    reader.addSplits(List.of(new TimestampedSplit(split, RESTORED_TIMESTAMP)));
    reader.start();
    return reader;
  }

  private void pollAfterResponse(LossDetectingReader reader, Map<Integer, PartitionState> states)
      throws Exception {
    brokerResponse.complete(states);
    reader.isAvailable().get();
    reader.pollNext(new CollectingOutput());
  }

  private static void assertCheckpointUnchanged(LossDetectingReader reader) {
    assertThat(reader.snapshotState(1))
        .extracting(KafkaPartitionSplit::getStartingOffset, TimestampedSplit::getLastTimestamp)
        .containsExactly(tuple(RESTORED_OFFSET, RESTORED_TIMESTAMP));
  }

  @Test
  void pollsAndCheckpointsWithoutBlockingWhileBrokerIsUnresponsive() throws Exception {
    try (LossDetectingReader reader = restoreReader(DataLossPolicy.FAIL)) {
      assertThat(reader.pollNext(new CollectingOutput())).isEqualTo(InputStatus.NOTHING_AVAILABLE);
      assertThat(reader.isAvailable()).isNotDone();
      assertThat(assignedSplits).isEmpty();
      assertCheckpointUnchanged(reader);

      pollAfterResponse(
          reader, Map.of(0, new PartitionState(0, 100, Optional.of(RESTORED_TIMESTAMP))));
      assertThat(assignedSplits).hasSize(1);
      assertThat(records).isEmpty();
      assertCheckpointUnchanged(reader);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "60, 100,     , 10 records of topic-0 expired",
    " 0,  30,     , 20 records ahead of its log",
    " 0, 100, 2000, truncated or replaced"
  })
  void failsWithoutRestartOnDataLoss(
      long startOffset, long endOffset, Long timestamp, String expectedMessage) throws Exception {
    PartitionState state =
        new PartitionState(startOffset, endOffset, Optional.ofNullable(timestamp));
    try (LossDetectingReader reader = restoreReader(DataLossPolicy.FAIL)) {
      assertThatThrownBy(() -> pollAfterResponse(reader, Map.of(0, state)))
          .isInstanceOf(SuppressRestartsException.class)
          .rootCause()
          .hasMessageContainingAll(expectedMessage, "--accept-data-loss");
    }
  }

  @ParameterizedTest
  @CsvSource({
    "REREAD, 60, 100,     ,  60, 10",
    "SKIP,   60, 100,     ,  60, 10",
    "REREAD,  0,  30,     ,   0, 20",
    "SKIP,    0,  30,     ,  30, 20",
    "REREAD,  0, 100, 2000,   0,  1",
    "SKIP,    0, 100, 2000, 100,  1"
  })
  void emitsGapAndMovesOffsetWhenDataLossIsAccepted(
      DataLossPolicy policy,
      long startOffset,
      long endOffset,
      Long timestamp,
      long expectedOffset,
      long expectedLostCount)
      throws Exception {
    try (LossDetectingReader reader = restoreReader(policy)) {
      pollAfterResponse(
          reader,
          Map.of(0, new PartitionState(startOffset, endOffset, Optional.ofNullable(timestamp))));

      assertThat(records)
          .extracting(SourceRecord::offset, SourceRecord::lostCount)
          .containsExactly(tuple(expectedOffset, expectedLostCount));
      assertThat(assignedSplits)
          .extracting(KafkaPartitionSplit::getStartingOffset)
          .containsExactly(expectedOffset);
    }
  }

  @Test
  void failsOnMissingPartitionEvenWhenDataLossIsAccepted() throws Exception {
    try (LossDetectingReader reader = restoreReader(DataLossPolicy.SKIP)) {
      assertThatThrownBy(() -> pollAfterResponse(reader, Map.of()))
          .isInstanceOf(SuppressRestartsException.class)
          .rootCause()
          .hasMessageContaining("partition 0 of topic topic, which does not exist");
    }
  }
}
