package dev.freshet.jobs.routing;

import static dev.freshet.jobs.JobFixtures.createChunks;
import static dev.freshet.jobs.JobFixtures.createConfig;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.playback.SourceRecord;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.ChunkRecord;
import dev.freshet.schemas.wire.DeadLetter;
import dev.freshet.schemas.wire.Routed;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.util.OneInputStreamOperatorTestHarness;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ChunkDecoderTest {
  private OneInputStreamOperatorTestHarness<SourceRecord, Tuple2<String, byte[]>> harness;

  /** Policy q has a different observation space, so the fixture's chunks are invalid for it. */
  @BeforeEach
  void openHarness() throws Exception {
    List<String> configYamls =
        List.of(createConfig().yaml(), createConfig("policy=q", "observation={shape: [3]}").yaml());
    harness =
        new OneInputStreamOperatorTestHarness<>(
            new ChunkDecoder(
                configYamls,
                new PolicyKeyAssigner(List.of("p", "q"), 1),
                /* isShadowOnly= */ false,
                /* playbackPolicy= */ null));
    harness.open();
  }

  private void reopenHarness(boolean isShadowOnly, LearnerConfig... configs) throws Exception {
    harness.close();
    harness =
        new OneInputStreamOperatorTestHarness<>(
            new ChunkDecoder(
                Stream.of(configs).map(LearnerConfig::yaml).toList(),
                new PolicyKeyAssigner(
                    Stream.of(configs).map(config -> config.general().policy()).toList(), 1),
                isShadowOnly,
                /* playbackPolicy= */ null));
    harness.open();
  }

  @AfterEach
  void closeHarness() throws Exception {
    harness.close();
  }

  private void sendRecord(long offset, byte[] bytes, long lostCount) throws Exception {
    harness.processElement(new SourceRecord("transitions", 0, offset, bytes, lostCount), 0);
  }

  private void sendChunk(long offset, String policy) throws Exception {
    sendRecord(offset, createChunks("a", 1).getFirst().forPolicy(policy).encode(), 0);
  }

  /** Returns and clears the output, as "policy kind offset". */
  private List<String> drainOutput() {
    List<String> descriptions =
        harness.extractOutputValues().stream()
            .map(record -> {
              Routed routed = AvroCodec.ROUTED.decode(record.f1);
              return record.f0.charAt(0) + " " + routed.getKind() + " " + routed.getOffset();
            })
            .toList();
    harness.getOutput().clear();
    return descriptions;
  }

  @Test
  void routesRejectedRecordsToLearnersAndDeadLetters() throws Exception {
    sendChunk(0, "p");
    sendChunk(1, "q");
    sendChunk(2, "other");
    sendRecord(3, new byte[] {1, 2, 3}, 0);

    assertThat(drainOutput())
        .containsExactly(
            "p VALID 0",
            "q INVALID 1",
            "p UNKNOWN_POLICY 2",
            "q UNKNOWN_POLICY 2",
            "p UNDECODABLE 3",
            "q UNDECODABLE 3");
    assertThat(harness.getSideOutput(AbstractDecodeOperator.DEAD_LETTERS))
        .map(record -> AvroCodec.DEAD_LETTER.decode(record.getValue().f2))
        .extracting(DeadLetter::getOffset)
        .containsExactly(1L, 2L, 3L);
  }

  @Test
  void sendsLatestOffsetMarkerToAllPoliciesOnTimerAndBeforeBarrier() throws Exception {
    sendChunk(0, "p");
    sendChunk(1, "p");
    harness.setProcessingTime(500);
    assertThat(drainOutput()).containsExactly("p VALID 0", "p VALID 1", "p PASSED 1", "q PASSED 1");

    sendChunk(2, "p");
    harness.prepareSnapshotPreBarrier(1);
    assertThat(drainOutput()).containsExactly("p VALID 2", "p PASSED 2", "q PASSED 2");
  }

  private void sendChunkWithout(long offset, Column column) throws Exception {
    ChunkRecord chunk = createChunks("a", 1).getFirst().toAvro();
    chunk.getColumns().removeIf(record -> record.getName().equals(column.name()));
    sendRecord(offset, Chunk.fromAvro(chunk).encode(), 0);
  }

  private List<String> readDeadLetters() {
    return harness.getSideOutput(AbstractDecodeOperator.DEAD_LETTERS).stream()
        .map(record -> AvroCodec.DEAD_LETTER.decode(record.getValue().f2))
        .map(deadLetter -> deadLetter.getOffset() + " " + deadLetter.getReason())
        .toList();
  }

  /** PPO requires the log-probabilities that are optional for the source's DQN. */
  private static LearnerConfig createPpoShadow() {
    return createConfig("policy=s", "shadow_of=p", "algorithm={name: ppo}", "replay={}");
  }

  @Test
  void validatesCopyForShadowAndWritesOneDeadLetterPerRecord() throws Exception {
    reopenHarness(/* isShadowOnly= */ false, createPpoShadow(), createConfig());
    sendChunk(0, "p");
    sendChunkWithout(1, Column.LOG_PROB);
    sendChunkWithout(2, Column.REWARD);
    sendChunk(3, "s");
    assertThat(drainOutput())
        .containsExactlyInAnyOrder(
            "p VALID 0",
            "s VALID 0",
            "p VALID 1",
            "s INVALID 1",
            "p INVALID 2",
            "s INVALID 2",
            "p UNKNOWN_POLICY 3",
            "s UNKNOWN_POLICY 3");
    assertThat(readDeadLetters())
        .containsExactly(
            "1 shadow s: column \"log_prob\" is missing",
            "2 column \"reward\" is missing",
            "3 policy \"s\" is a shadow, which accepts no steps of its own");
  }

  @Test
  void shadowOnlyJobWritesOnlyDeadLettersThatSourceJobDoesNot() throws Exception {
    reopenHarness(/* isShadowOnly= */ true, createPpoShadow());
    sendChunkWithout(0, Column.LOG_PROB);
    sendChunkWithout(1, Column.REWARD);
    sendChunk(2, "other");
    sendRecord(3, new byte[] {1, 2, 3}, 0);
    assertThat(drainOutput())
        .containsExactly("s INVALID 0", "s INVALID 1", "s PASSED 2", "s UNDECODABLE 3");
    assertThat(readDeadLetters()).containsExactly("0 shadow s: column \"log_prob\" is missing");
  }

  @Test
  void discardsPendingOffsetMarkerAtGap() throws Exception {
    sendChunk(9, "p");
    sendRecord(0, new byte[0], 10);
    harness.prepareSnapshotPreBarrier(1);

    assertThat(drainOutput()).containsExactly("p VALID 9", "p GAP 0", "q GAP 0");
  }
}
