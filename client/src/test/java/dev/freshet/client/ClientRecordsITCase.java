package dev.freshet.client;

import static dev.freshet.client.BrokerFixture.createJobTopics;
import static dev.freshet.client.BrokerFixture.encodePolicy;
import static dev.freshet.client.BrokerFixture.readChunks;
import static dev.freshet.client.BrokerFixture.readRewards;
import static dev.freshet.client.BrokerFixture.writeRecords;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.decision.RewardRecord;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class ClientRecordsITCase {
  @Test
  void sendsRewardEventIdAndTime() throws Exception {
    Topics topics = createJobTopics();
    Instant time = Instant.parse("2026-01-31T12:00:00Z");
    try (Rewards rewards = new Rewards(topics, "p")) {
      rewards.reward("d", 1, "click-17");
      rewards.reward("d", 1, null, time);
      rewards.reward("d", 1);
      rewards.reward("d", 1);
      assertThatThrownBy(() -> rewards.reward("d", 1, " ")).hasMessageContaining("eventId");
      for (Instant wrongUnit :
          List.of(
              Instant.ofEpochMilli(time.getEpochSecond()),
              Instant.ofEpochSecond(time.toEpochMilli()))) {
        assertThatThrownBy(() -> rewards.reward("d", 1, "click", wrongUnit))
            .hasMessageContaining("seconds or milliseconds");
      }
    }
    try (Decider decider = new Decider(topics, "p")) {
      decider.reward("d", 1, "click-17", time);
    }

    List<RewardRecord> records = readRewards(topics);
    assertThat(records).hasSize(5);
    assertThat(records.get(0).event()).contains("click-17");
    assertThat(records.get(1))
        .isEqualTo(
            new RewardRecord("p", "d", 1, Optional.of(time.toEpochMilli()), Optional.empty()));
    assertThat(records.get(2).event()).isPresent().isNotEqualTo(records.get(3).event());
    assertThat(records.get(4))
        .isEqualTo(
            new RewardRecord(
                "p", "d", 1, Optional.of(time.toEpochMilli()), Optional.of("click-17")));
  }

  @Test
  void actorObeysAndSendsActionMasks() throws Exception {
    Topics topics = createJobTopics();
    writeRecords(topics, topics.weights(), "p", List.of(encodePolicy(0, 8)));
    try (Client client = new Client(topics, "p")) {
      Actor actor = client.realTime("robot", new SplittableRandom(0), 1);
      int[] reusedMask = {1};
      assertThat(actor.act(new float[4], reusedMask).index()).isOne();
      reusedMask[0] = 0;
      actor.setEpisodeReturn(42);
      actor.observe(1, new float[4], false, true, null, reusedMask);
    }

    Chunk chunk = readChunks(topics).getFirst();
    Space space = new Space.Discrete(2);
    assertThat(ActionMask.findAllowedActions(chunk, 0, space))
        .hasValueSatisfying(allowed -> assertThat(allowed).containsExactly(1));
    assertThat(ActionMask.findNextAllowedActions(chunk, 0, space))
        .hasValueSatisfying(allowed -> assertThat(allowed).containsExactly(0));
    assertThat(chunk.ending().totals()).isEqualTo(new Chunk.Totals(42, 1));
  }
}
