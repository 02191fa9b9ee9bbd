package dev.freshet.jobs.join;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.schemas.config.JoinSettings;
import dev.freshet.schemas.decision.RewardRecord;
import dev.freshet.schemas.state.Snapshot;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RewardRedeliveryTest implements RewardJoiner.Output {
  private static final long START_MILLIS = 1_790_000_000_000L;
  private static final JoinSettings SETTINGS = new JoinSettings(100, 40, -1, true);

  private final List<Double> finalRewards = new ArrayList<>();

  @Override
  public void emitFinalizedDecision(byte[] chunk, double[] rewards) {
    double reward = rewards[0];
    finalRewards.add(reward);
  }

  @Override
  public void rejectOverdueDecision(JoinEvent decision) {
    throw new AssertionError("unexpected overdue decision");
  }

  private static JoinEvent createReward(String eventId, long timeOffset, long arrivalOffset) {
    RewardRecord reward =
        new RewardRecord(
            "p", "d", 1, Optional.of(START_MILLIS + timeOffset), Optional.ofNullable(eventId));
    return JoinEvent.fromReward(
        RewardRecord.decode(reward.encode()), 0, arrivalOffset, START_MILLIS + arrivalOffset);
  }

  @ParameterizedTest(name = "{0}")
  @CsvSource({
    "same event at a later time, click, click, 50, 50, 1",
    "same event after the window, click, click, 120, 120, 1",
    "same event after finalization, click, click, 10, 200, 1",
    "no event and the same time, , , 10, 50, 1",
    "no event and another time, , , 11, 50, 2",
    "another event at the same time, click, purchase, 10, 50, 2",
  })
  void countsEachEventOnceAcrossCheckpoint(
      String description,
      String firstEventId,
      String secondEventId,
      long secondTime,
      long secondArrival,
      double expectedReward) {
    RewardJoiner joiner = new RewardJoiner(SETTINGS, this);
    JoinEvent first = createReward(firstEventId, 10, 10);
    joiner.processEvent(
        new JoinEvent(
            JoinEvent.Kind.DECISION,
            0,
            0,
            START_MILLIS,
            START_MILLIS,
            first.id(),
            0,
            JoinKey.NONE,
            0,
            new byte[1]));
    joiner.processEvent(first);
    Snapshot checkpoint = new Snapshot();
    joiner.saveState(checkpoint);

    RewardJoiner restored = new RewardJoiner(SETTINGS, this);
    restored.restoreState(checkpoint);
    restored.processEvent(createReward(secondEventId, secondTime, secondArrival));
    restored.advanceWatermark(START_MILLIS + 1000);

    assertThat(finalRewards).containsExactly(expectedReward);
  }
}
