package dev.freshet.jobs.join;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.client.Topics;
import dev.freshet.learning.ConfigCompatibility;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.OffsetRange;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.recordings.log.TopicMerger;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.chunk.SequenceTracker;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.JoinCounts;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs the merge, the mapping and the join over an in-memory log. */
class MappedJoinTest {
  private static final String CONFIG =
      """
      policy: p
      observation: {shape: [1]}
      action: {discrete: 2}
      algorithm: {name: bandit}
      join:
        window: 10s
        grace: 2s
        default_reward: -1
        decisions: {topic: views, fields: {id: id, obs: x, action: item, probability: p, time: at, version: v}}
        rewards: {topic: clicks, fields: {id: id, reward: value, event_id: click}}
      """;
  private static final long START_MILLIS = 1_700_000_000_000L;
  private static final long NOW_MILLIS = START_MILLIS + 1_000_000_000;

  private final Map<TopicPartition, List<StoredRecord>> partitions = new LinkedHashMap<>();

  /** Leaves a gap in the offsets after each record, as a transaction marker does. */
  private void appendRecord(String topic, int partition, long timestamp, String json) {
    List<StoredRecord> records =
        partitions.computeIfAbsent(new TopicPartition(topic, partition), _ -> new ArrayList<>());
    records.add(
        new StoredRecord(partition, 2L * records.size(), timestamp, "", json.getBytes(UTF_8)));
  }

  /** Its Kafka timestamp is that of a bulk load, so only its field has its time. */
  private void appendDecision(int partition, int id, long millis) {
    appendRecord(
        "views",
        partition,
        NOW_MILLIS,
        "{\"id\": %d, \"x\": 0.5, \"item\": 1, \"p\": 0.25, \"v\": 3, \"at\": %d}"
            .formatted(id, START_MILLIS + millis));
  }

  private void appendReward(int partition, int id, int value, long millis) {
    appendRecord(
        "clicks",
        partition,
        START_MILLIS + millis,
        "{\"id\": %d, \"value\": %d, \"click\": %d}".formatted(id, value, value));
  }

  /** A join with a learner's deduplication after it. Only the join is restored. */
  private final class JoinSimulation implements RewardJoiner.Output, LogReader {
    final MappedJoinInput input;
    final Map<String, SequenceTracker> trackers = new HashMap<>();
    final Map<Integer, Double> admittedRewards = new HashMap<>();
    final List<Chunk> admittedChunks = new ArrayList<>();
    final List<String> rejections = new ArrayList<>();
    RewardJoiner joiner;
    TopicMerger<JoinEvent> merger;
    int duplicateCount;
    int readCount;

    JoinSimulation(String... overrides) {
      LearnerConfig config = LearnerConfig.parse(CONFIG, overrides);
      input =
          MappedJoinInput.fromConfig(config, List.of(config.toJobYaml()), new Topics("unused:1"));
      joiner = new RewardJoiner(input.settings(), this);
      seek(Map.of());
    }

    void seek(Map<TopicPartition, Long> offsets) {
      merger =
          new TopicMerger<>(
              this, new JoinEventMapper(input, () -> NOW_MILLIS), input.getMaxDisorderMillis());
      partitions.forEach((partition, records) ->
          merger.extendPartition(
              partition.topic(),
              new OffsetRange(
                  partition.partition(), offsets.getOrDefault(partition, 0L), 2L * records.size()),
              NOW_MILLIS));
    }

    boolean processNextEvent() {
      TopicMerger.Timed<JoinEvent> next = merger.pollNext(NOW_MILLIS);
      JoinEvent event =
          JoinEvent.decode(
              next == null
                  ? input.encodeWatermark(merger.getWatermark())
                  : input.encodeValue(next));
      joiner.processEvent(event);
      if (event.kind() == JoinEvent.Kind.REFUSED) {
        rejections.add(AvroCodec.DEAD_LETTER.decode(event.body()).getReason());
      }
      return next != null;
    }

    JoinCounts processAllEvents() {
      while (processNextEvent()) {}
      return joiner.getCounts();
    }

    @Override
    public void emitFinalizedDecision(byte[] bytes, double[] rewards) {
      double reward = rewards[0];
      Chunk chunk = Chunk.decode(bytes);
      SequenceTracker tracker =
          trackers.computeIfAbsent(chunk.origin().session(), _ -> new SequenceTracker(0));
      if (tracker.classifyChunk(chunk, true) == SequenceTracker.Outcome.NEW) {
        assertThat(admittedRewards.put(Integer.valueOf(chunk.label().orElseThrow()), reward))
            .isNull();
        admittedChunks.add(chunk);
      } else {
        duplicateCount++;
      }
    }

    @Override
    public void rejectOverdueDecision(JoinEvent decision) {}

    @Override
    public Stream<StoredRecord> readRange(String topic, OffsetRange range) {
      return partitions.get(new TopicPartition(topic, range.partition())).stream()
          .filter(record -> range.contains(record.offset()))
          .peek(_ -> readCount++);
    }

    @Override
    public List<OffsetRange> getOffsetRanges(String topic) {
      throw new UnsupportedOperationException();
    }

    @Override
    public long findOffsetForTime(String topic, OffsetRange range, long millis) {
      throw new UnsupportedOperationException();
    }

    @Override
    public void close() {}
  }

  /**
   * Appends 3,000 decisions over 25 horizons, up to 1.9 s out of order, and returns their rewards.
   */
  private Map<Integer, Double> appendHistory(SplittableRandom random) {
    Map<Integer, Double> expected = new HashMap<>();
    for (int id = 0; id < 3000; id++) {
      long millis = id * 100L - random.nextInt(1900);
      int partition = random.nextInt(3);
      appendDecision(partition, id, millis);
      if (id % 50 == 0) {
        appendDecision(partition, id, millis);
      }
      expected.put(id, id % 3 == 0 ? 5.0 : -1.0);
      // The reward is 4.1 to 7.9 s after its decision for a multiple of 3, or else after the
      // window.
      int rewardedId = id - 60;
      if (rewardedId >= 0 && rewardedId % 3 == 0) {
        appendReward(random.nextInt(2), rewardedId, 5, id * 100L - random.nextInt(1900));
      }
      if (id >= 125 && (id - 125) % 3 == 1) {
        appendReward(random.nextInt(2), id - 125, 9, id * 100L - random.nextInt(1900));
      }
    }
    expected.replaceAll((id, reward) -> id < 2940 ? reward : -1.0);
    return expected;
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void admitsEachDecisionOnceWithItsRewardAcrossRestores(int seed) {
    SplittableRandom random = new SplittableRandom(seed);
    Map<Integer, Double> expected = appendHistory(random);
    JoinSimulation join = new JoinSimulation();
    Snapshot checkpoint = new Snapshot();
    join.joiner.saveState(checkpoint);
    Map<TopicPartition, Long> offsets = Map.of();

    while (join.processNextEvent()) {
      int roll = random.nextInt(600);
      if (roll < 2) {
        checkpoint = new Snapshot();
        join.joiner.saveState(checkpoint);
        offsets = join.merger.getOffsets();
      } else if (roll == 2) {
        join.joiner = new RewardJoiner(join.input.settings(), join);
        join.joiner.restoreState(checkpoint);
        join.seek(offsets);
      }
    }

    assertThat(join.admittedRewards).isEqualTo(expected);
    assertThat(join.duplicateCount).isPositive();
    assertThat(join.trackers.values())
        .hasSize(3)
        .allMatch(tracker -> tracker.getMissingCount() == 0);
    assertThat(join.joiner.getCounts())
        .extracting(
            JoinCounts::getDecisions,
            JoinCounts::getRepeated,
            JoinCounts::getMatched,
            JoinCounts::getLate,
            JoinCounts::getWaiting)
        .containsExactly(3060L, 60L, 980L, 958L, 0L);
  }

  @Test
  void holdsOnlyOneHorizonOfBacklog() {
    appendHistory(new SplittableRandom(0));
    JoinSimulation join = new JoinSimulation();

    for (int eventCount = 1; join.processNextEvent(); eventCount++) {
      assertThat(join.readCount - eventCount).isLessThanOrEqualTo(5 * partitions.size());
      // One horizon has 120 decisions.
      assertThat(join.joiner.getCounts().getPending()).isLessThan(160);
    }
    assertThat(join.admittedRewards).hasSize(3000);
  }

  @Test
  void isolatedWrongTimesDoNotAffectOtherRecords() {
    for (int id = 0; id < 100; id++) {
      appendDecision(0, id, id * 1000L + (id == 20 ? 3_600_000 : id == 40 ? -3_600_000 : 0));
      appendReward(0, id, 1, id * 1000L + (id == 60 || id == 61 ? 3_600_000 : 500));
    }
    JoinSimulation join = new JoinSimulation();

    assertThat(join.processAllEvents())
        .extracting(JoinCounts::getJoined, JoinCounts::getOverdue, JoinCounts::getLate)
        .containsExactly(96L, 2L, 2L);
    assertThat(join.admittedRewards).doesNotContainKeys(20, 40).containsEntry(60, -1.0);
  }

  @ParameterizedTest
  @CsvSource({"sum, 5", "first, 2"})
  void mapsFieldsAndAggregatesDistinctRewards(String aggregate, double expectedReward) {
    appendDecision(0, 7, 0);
    appendReward(0, 7, 3, 2000);
    appendReward(0, 7, 2, 1000);
    appendReward(0, 7, 3, 2500);
    JoinSimulation join = new JoinSimulation("join.rewards.aggregate=" + aggregate);

    join.processAllEvents();

    assertThat(join.admittedRewards).isEqualTo(Map.of(7, expectedReward));
    Chunk chunk = join.admittedChunks.getFirst();
    LearnerConfig.parse(CONFIG).createValidator().validateChunk(chunk);
    assertThat(chunk.version()).hasValue(3);
    assertThat(chunk.episode()).isEqualTo(START_MILLIS);
    assertThat(chunk.getColumnBuffer(Column.LOG_PROB).getFloat()).isEqualTo((float) Math.log(0.25));
    assertThat(chunk.getColumnBuffer(join.input.spaces().actionColumns().getFirst()).getInt())
        .isOne();
  }

  @Test
  void rejectsUnmappableRecordsWithTheirFields() {
    appendRecord("views", 0, NOW_MILLIS, "{\"id\": 1, \"x\": 0.5, \"item\": 1, \"p\": 0}");
    appendDecision(0, 2, NOW_MILLIS - START_MILLIS + 61_000);
    appendDecision(0, 3, 0);
    appendRecord("clicks", 0, START_MILLIS, "{\"id\": 3, \"value\": \"high\"}");
    appendRecord("clicks", 0, -1, "{\"id\": 3, \"value\": 1}");
    JoinSimulation join = new JoinSimulation();

    assertThat(join.processAllEvents().getRefused()).isEqualTo(4);
    assertThat(join.admittedRewards).isEqualTo(Map.of(3, -1.0));
    assertThat(join.rejections)
        .satisfiesExactly(
            reason -> assertThat(reason).startsWith("field probability (p) is 0"),
            reason -> assertThat(reason).startsWith("field time is").contains("in the future"),
            reason -> assertThat(reason).startsWith("field reward (value) is"),
            reason -> assertThat(reason).startsWith("the Kafka timestamp is 1969"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "join.rewards.topic=views | join.decisions.where is required",
        "join.rewards.aggregate=last | join.rewards.aggregate must be",
        "join.decisions.fields={id: a, obs: b, action: c} | join.decisions.fields.probability is required",
        "rollout.strategy=canary | rollout.strategy must be latest"
      })
  void rejectsInvalidConfig(String override, String message) {
    assertThatThrownBy(() -> LearnerConfig.parse(CONFIG, override)).hasMessageContaining(message);
  }

  @Test
  void rejectsResumingWithAnotherTopic() {
    assertThatThrownBy(() ->
            ConfigCompatibility.checkResumable(
                LearnerConfig.parse(CONFIG, "join.rewards=first"),
                LearnerConfig.parse(CONFIG).immutableSettings()))
        .hasMessageContaining("join.rewards.topic is none, but the run began with clicks");
  }
}
