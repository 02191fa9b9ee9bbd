package dev.freshet.jobs.join;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.decision.RankingColumns;
import dev.freshet.schemas.decision.RewardRecord;
import dev.freshet.schemas.state.Snapshot;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class RankingJoinTest implements RewardJoiner.Output {
  private static final long START_MILLIS = 1_800_000_000_000L;

  private final List<double[]> finalizedRewards = new ArrayList<>();

  @Override
  public void emitFinalizedDecision(byte[] chunk, double[] rewards) {
    finalizedRewards.add(rewards);
  }

  @Override
  public void rejectOverdueDecision(JoinEvent decision) {
    throw new AssertionError(decision);
  }

  private static byte[] encodeReward(double value, String event, int position) {
    return new RewardRecord("p", "d", value, Optional.empty(), Optional.of(event), position)
        .encode();
  }

  @ParameterizedTest
  @ValueSource(strings = {"3", "250", "\"top\""})
  void ignoresPositionForPolicyWithoutCandidates(String position) {
    DecisionsTopicParser parser =
        new DecisionsTopicParser(
            List.of(
                "{policy: p, observation: {shape: [1]}, action: {discrete: 2}, algorithm: {name: bandit}}"));
    byte[] reward =
        ("{\"policy\": \"p\", \"id\": 1, \"value\": 1, \"position\": " + position + "}")
            .getBytes(UTF_8);

    assertThat(parser.parseRecord(reward, 0, 0, START_MILLIS).event().getRankedPosition()).isZero();
  }

  @ParameterizedTest
  @CsvSource({"sum, 5, 3", "first, 2, 2"})
  void aggregatesRewardsOfEachPositionAcrossRestore(
      String aggregate, double expectedLast, long matchedCount) {
    LearnerConfig config =
        LearnerConfig.parse(
            "{policy: p, observation: {x: {shape: [1]}}, action: {candidates: {y: {shape: [1]}}}, algorithm: {name: bandit}}",
            "join={window: 1s, default_reward: -1, rewards: " + aggregate + "}");
    Chunk ranking =
        new Chunk(
            new Chunk.Origin("p", "a", "s"),
            0,
            START_MILLIS,
            Optional.of("d"),
            OptionalLong.of(0),
            3,
            new Chunk.Ending(true, false, null),
            new RankingColumns(config.general().spaces())
                .packRanking(
                    new float[1],
                    new float[4][1],
                    new int[] {3, 0, 1},
                    new double[] {0.5, 0.5, 0.5},
                    new float[3]));
    List<byte[]> records =
        List.of(
            encodeReward(2, "a", 2),
            ranking.encode(),
            encodeReward(2, "a", 2),
            encodeReward(3, "b", 2),
            encodeReward(7, "a", 0),
            encodeReward(9, "c", 3));
    DecisionsTopicParser parser = new DecisionsTopicParser(List.of(config.yaml()));
    RewardJoiner joiner = new RewardJoiner(config.general().join().orElseThrow(), this);
    for (int offset = 0; offset < records.size(); offset++) {
      joiner.processEvent(
          JoinEvent.decode(
              parser
                  .parseRecord(records.get(offset), 0, offset, START_MILLIS + offset)
                  .event()
                  .encode()));
    }
    Snapshot snapshot = new Snapshot();
    joiner.saveState(snapshot);
    RewardJoiner restored = new RewardJoiner(config.general().join().orElseThrow(), this);
    restored.restoreState(snapshot);
    restored.advanceWatermark(START_MILLIS + 10_000);

    assertThat(finalizedRewards).containsExactly(new double[] {7, -1, expectedLast});
    assertThat(restored.getCounts().getMatched()).isEqualTo(matchedCount);
    assertThat(restored.getCounts().getSurplus()).isEqualTo(5 - matchedCount);
    assertThat(restored.getCounts().getJoined()).isEqualTo(1);
  }
}
