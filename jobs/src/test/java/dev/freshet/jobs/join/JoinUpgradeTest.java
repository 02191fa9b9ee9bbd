package dev.freshet.jobs.join;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.config.JoinSettings;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.JoinCounts;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Restores the join with another window, and from format version 1. */
class JoinUpgradeTest implements RewardJoiner.Output {
  private static final double DEFAULT_REWARD = -1;
  private static final long END_MILLIS = 1_000_000;

  private final List<Map.Entry<String, Double>> finalized = new ArrayList<>();
  private RewardJoiner joiner = createJoiner(100);

  @Override
  public void emitFinalizedDecision(byte[] chunk, double[] rewards) {
    double reward = rewards[0];
    finalized.add(entry(new String(chunk, UTF_8), reward));
  }

  @Override
  public void rejectOverdueDecision(JoinEvent decision) {}

  private RewardJoiner createJoiner(long windowMillis) {
    return new RewardJoiner(new JoinSettings(windowMillis, 0, DEFAULT_REWARD, true), this);
  }

  private void restoreWithWindow(long windowMillis) {
    Snapshot snapshot = new Snapshot();
    joiner.saveState(snapshot);
    joiner = createJoiner(windowMillis);
    joiner.restoreState(snapshot);
  }

  private void addDecision(String id, long time, long arrivalTime) {
    joiner.processEvent(
        new JoinEvent(
            JoinEvent.Kind.DECISION,
            0,
            0,
            arrivalTime,
            time,
            JoinKey.fromText(id),
            0,
            JoinKey.NONE,
            0,
            id.getBytes(UTF_8)));
  }

  private void addReward(String id, long time, double value) {
    joiner.processEvent(
        new JoinEvent(
            JoinEvent.Kind.REWARD,
            0,
            0,
            time,
            time,
            JoinKey.fromText(id),
            value,
            JoinKey.fromText("at " + time),
            0,
            new byte[0]));
  }

  private JoinCounts finalizeAll() {
    joiner.advanceWatermark(END_MILLIS);
    JoinCounts counts = joiner.getCounts();
    assertThat(List.of(counts.getPending(), counts.getWaiting())).containsOnly(0L);
    return counts;
  }

  @Test
  void longerWindowExtendsPendingDecisionsAndReopensNone() {
    addDecision("closed", 1000, 1000);
    addReward("orphaned", 1010, 8);
    addDecision("pending", 1090, 1090);
    joiner.advanceWatermark(1150);

    restoreWithWindow(1000);
    addReward("closed", 1160, 1);
    addDecision("orphaned", 1170, 1170);
    addDecision("overdue", 1040, 1180);
    restoreWithWindow(1000);
    addReward("pending", 2000, 2);

    assertThat(finalizeAll())
        .extracting(JoinCounts::getLate, JoinCounts::getOrphaned, JoinCounts::getOverdue)
        .containsOnly(1L);
    assertThat(finalized)
        .containsExactly(
            entry("closed", DEFAULT_REWARD),
            entry("pending", 2.0),
            entry("orphaned", DEFAULT_REWARD));
  }

  @Test
  void shorterWindowFinalizesOlderDecisionsAndKeepsEarlyRewards() {
    addDecision("old", 1000, 1000);
    addReward("recent", 1001, 4);
    addReward("old", 1005, 1);
    addReward("old", 1050, 2);
    addDecision("recent", 1090, 1090);

    restoreWithWindow(10);
    joiner.advanceWatermark(1095);
    assertThat(finalized).containsExactly(entry("old", 1.0));

    assertThat(finalizeAll().getLate()).isOne();
    assertThat(finalized).containsExactly(entry("old", 1.0), entry("recent", 4.0));
  }

  @Test
  void countsEveryEventOnceAcrossRandomWindowChanges() {
    for (int seed = 0; seed < 10; seed++) {
      SplittableRandom random = new SplittableRandom(seed);
      joiner = createJoiner(100);
      finalized.clear();
      for (long time = 1000; time < 4000; time++) {
        String id = "id-" + random.nextInt(60);
        int roll = random.nextInt(100);
        if (roll == 0) {
          restoreWithWindow(random.nextInt(1, random.nextBoolean() ? 20 : 300));
        } else if (roll < 40) {
          addDecision(id, time - random.nextInt(30), time);
        } else {
          addReward(id, time, 1);
        }
      }

      JoinCounts counts = finalizeAll();
      assertThat(finalized)
          .hasSize((int) (counts.getDecisions() - counts.getRepeated() - counts.getOverdue()));
      assertThat(finalized.stream().mapToDouble(decision -> Math.max(0, decision.getValue())).sum())
          .isEqualTo((double) counts.getMatched());
    }
  }

  /**
   * Appends an entry of format version 1, and returns its position. A {@code reward} of 0 makes it
   * a decision.
   */
  private static long appendVersion1Entry(
      PagedLog entries,
      PagedLog bodies,
      String id,
      long time,
      double reward,
      long previousPosition) {
    boolean isDecision = reward == 0;
    long key = time;
    if (isDecision) {
      key = bodies.allocateRecord(time, id.length());
      bodies.getRecord(key).put(id.getBytes(UTF_8));
    }
    long position = entries.allocateRecord(time, 7 * Long.BYTES);
    entries
        .getRecord(position)
        .putLong(JoinKey.fromText(id).hash())
        .putLong(time)
        .putLong(time)
        .putDouble(reward)
        .putLong(key)
        .putLong(previousPosition)
        .putLong(isDecision ? position : PagedLog.NO_POSITION);
    return position;
  }

  /**
   * Returns the state at time 1120 of a join with a horizon of 100. Decision "closed" is finalized.
   * The first reward of "pending" was orphaned before that decision arrived, and the second waits.
   */
  private static Snapshot createVersion1Snapshot() {
    PagedLog entries = new PagedLog("notes", PageAllocator.HEAP);
    PagedLog bodies = new PagedLog("bodies", PageAllocator.HEAP);
    long orphaned = appendVersion1Entry(entries, bodies, "pending", 1000, 8, PagedLog.NO_POSITION);
    appendVersion1Entry(entries, bodies, "closed", 1005, 0, PagedLog.NO_POSITION);
    long waiting = appendVersion1Entry(entries, bodies, "pending", 1016, 1, orphaned);
    long pending = appendVersion1Entry(entries, bodies, "pending", 1115, 0, waiting);
    JoinCounts counts = new JoinCounts();
    counts.setDecisions(2);
    counts.setDefaulted(1);
    counts.setPending(1);
    counts.setRewards(2);
    counts.setOrphaned(1);
    Snapshot snapshot = new Snapshot();
    entries.saveState(snapshot);
    bodies.saveState(snapshot);
    snapshot.writeSection(
        "join",
        1,
        out -> {
          out.writeLong(1120);
          out.writeLong(0);
          out.writeLong(pending);
          Snapshot.writeBytes(out, AvroCodec.JOIN_COUNTS.encode(counts));
        });
    return snapshot;
  }

  @ParameterizedTest
  @ValueSource(longs = {10, 100, 1000})
  void restoresVersion1StateWithAnyWindow(long windowMillis) {
    joiner = createJoiner(windowMillis);
    joiner.restoreState(createVersion1Snapshot());
    restoreWithWindow(windowMillis);
    addReward("pending", 1121, 2);

    assertThat(finalizeAll().getOrphaned()).isOne();
    assertThat(finalized).containsExactly(entry("pending", 3.0));
  }

  private static JoinEvent decodeVersion1Event(int kindOrdinal, String id, long key, byte[] body) {
    return JoinEvent.decode(
        ByteBuffer.allocate(54 + body.length)
            .put((byte) 1)
            .put((byte) kindOrdinal)
            .putInt(0)
            .putLong(0)
            .putLong(1000)
            .putLong(1000)
            .putLong(JoinKey.fromText(id).hash())
            .putDouble(1)
            .putLong(key)
            .put(body)
            .array());
  }

  @Test
  void joinsVersion1EventsThatWereInFlight() {
    joiner.processEvent(decodeVersion1Event(0, "d", 0, "d".getBytes(UTF_8)));
    joiner.processEvent(
        decodeVersion1Event(1, "d", JoinKey.fromText("at 1001").hash(), new byte[0]));
    joiner.processEvent(decodeVersion1Event(4, "", 7, new byte[0]));
    addReward("d", 1001, 1);
    addReward("d", 1002, 2);

    assertThat(finalizeAll())
        .extracting(JoinCounts::getSurplus, JoinCounts::getRefused)
        .containsExactly(1L, 7L);
    assertThat(finalized).containsExactly(entry("d", 3.0));
  }
}
