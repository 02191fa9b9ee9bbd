package dev.freshet.learning.control;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.chunk.StepSource;
import dev.freshet.schemas.purge.Provenance;
import dev.freshet.schemas.purge.PurgeRule;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Answer;
import dev.freshet.schemas.wire.Outcome;
import dev.freshet.schemas.wire.Progress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.Collectors;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class StepPurgerTest {
  private final List<Answer> responses = new ArrayList<>();
  private LearnerConfig config = InputFixtures.createConfig("dqn");
  private Learner learner = new Learner(config, episode -> {}, responses::add);
  private long nextOffset;

  @AfterEach
  void closeLearner() {
    learner.close();
  }

  private void replaceLearner(String algorithm, String... overrides) {
    learner.close();
    config = InputFixtures.createConfig(algorithm, overrides);
    learner = new Learner(config, episode -> {}, responses::add);
  }

  private void restoreLearner(Snapshot snapshot) {
    learner.close();
    learner = new Learner(config, episode -> {}, responses::add);
    learner.restoreState(snapshot);
  }

  /** Returns chunks of 5 steps, in episodes of 20, with observations that are unique. */
  private List<Chunk> createChunks(String actor, int stepCount) {
    RandomGenerator random = new SplittableRandom(actor.hashCode());
    List<Chunk> chunks = new ArrayList<>();
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin("p", actor, actor), config.general().spaces(), 5, chunks::add);
    float[] observation =
        InputFixtures.sampleSpace(config.general().spaces().observation(), random);
    for (int step = 1; step <= stepCount; step++) {
      float[] next = InputFixtures.sampleSpace(config.general().spaces().observation(), random);
      builder.addStep(
          new ChunkBuilder.Step(observation, new float[] {1}, -1, 1, next, step % 20 == 0, false),
          OptionalLong.empty());
      observation = next;
    }
    return chunks;
  }

  private void sendChunks(List<Chunk> chunks) {
    for (Chunk chunk : chunks) {
      learner.processInput(
          new LearnerInput.ChunkInput(new LearnerInput.Position(0, nextOffset++), chunk, true));
    }
  }

  private Answer sendCommand(String command) {
    learner.processInput(InputFixtures.createCommand("c" + responses.size(), command));
    return responses.getLast();
  }

  private static String createActorRule(String actor, long endOffset) {
    return "actor=" + Long.toHexString(Provenance.hashName(actor)) + " offsets=.." + endOffset;
  }

  private String purgeActor(String actor) {
    return sendCommand("PURGE " + createActorRule(actor, nextOffset)).getMessage();
  }

  /** Returns the number of {@code chunks} whose second observation is anywhere in the state. */
  private long countChunksInState(List<Chunk> chunks) {
    String state =
        InputFixtures.getStateBytes(learner).values().stream()
            .map(bytes -> new String(bytes, ISO_8859_1))
            .collect(Collectors.joining());
    return chunks.stream()
        .map(chunk -> chunk.getColumnBytes(config.general().spaces().observationColumns().get(0)))
        .filter(rows -> state.contains(new String(rows, 12, 12, ISO_8859_1)))
        .count();
  }

  @ParameterizedTest
  @CsvSource({
    "dqn, heap, POLICY",
    "dqn, disk, POLICY",
    "dqn, heap, INTERVENTION",
    "dqn, disk, DEMONSTRATION",
    "bc, heap, POLICY"
  })
  void removesBytesFromEveryStore(String algorithm, String storage, StepSource source) {
    // Behavior cloning holds some episodes out for validation.
    replaceLearner(
        algorithm,
        "replay={capacity: 9000, expert_capacity: 9000, samples_per_insert: 0, storage: "
            + storage
            + "}");
    List<Chunk> purged = createChunks("bad", 3000).stream().map(c -> c.withSource(source)).toList();
    List<Chunk> retained =
        createChunks("good", 3000).stream().map(c -> c.withSource(source)).toList();
    for (int index = 0; index < purged.size(); index++) {
      sendChunks(List.of(purged.get(index), retained.get(index)));
    }
    assertThat(countChunksInState(purged)).isEqualTo(600);
    List<String> oldPageNames = List.copyOf(learner.snapshotState().pages().keySet());

    assertThat(purgeActor("bad")).isEqualTo("purged 3,000 stored steps");

    assertThat(countChunksInState(purged)).isZero();
    assertThat(countChunksInState(retained)).isEqualTo(600);
    assertThat(learner.snapshotState().pages().keySet())
        .isNotEmpty()
        .doesNotContainAnyElementsOf(oldPageNames);
    restoreLearner(InputFixtures.materializeSnapshot(learner));
    assertThat(learner.progress().getPurged()).isEqualTo(3000);
    assertThat(learner.progress().getOverflowed()).isZero();
    assertThat(purgeActor("good")).isEqualTo("purged 3,000 stored steps");
  }

  @Test
  void removesBytesOfEvictedStepsThatRemainOnFirstPage() {
    List<Chunk> evicted = createChunks("bad", 20);
    sendChunks(evicted);
    sendChunks(createChunks("good", 100));
    assertThat(countChunksInState(evicted)).isEqualTo(4);

    assertThat(purgeActor("bad")).isEqualTo("purged 0 stored steps");

    assertThat(countChunksInState(evicted)).isZero();
    assertThat(learner.progress().getReplaySize()).isEqualTo(100);
  }

  @ParameterizedTest
  @EnumSource(StepSource.class)
  void linksEpisodeAcrossPurgeOfOtherActor(StepSource source) {
    String[] overrides = {
      "algorithm.n_step=3", "replay.samples_per_insert=0", "replay.expert_capacity=100"
    };
    List<Chunk> episode = createChunks("good", 20).stream().map(c -> c.withSource(source)).toList();
    replaceLearner("dqn", overrides);
    sendChunks(episode);
    learner.processInput(InputFixtures.createCommand("train", "TRAIN 20"));
    InputFixtures.runPendingUpdates(learner);
    byte[] expected = learner.encodeServingPolicy();

    replaceLearner("dqn", overrides);
    sendChunks(createChunks("bad", 15).stream().map(c -> c.withSource(source)).toList());
    sendChunks(episode.subList(0, 2));
    purgeActor("bad");
    sendChunks(episode.subList(2, 4));
    learner.processInput(InputFixtures.createCommand("train", "TRAIN 20"));
    InputFixtures.runPendingUpdates(learner);

    assertThat(learner.getVersion()).isEqualTo(20);
    assertThat(learner.encodeServingPolicy()).isEqualTo(expected);
  }

  @Test
  void countsButDoesNotStoreMatchingStepsThatArriveLater() {
    replaceLearner("dqn", "algorithm.normalize_observations=true");
    sendCommand("PURGE " + createActorRule("bad", 4));
    Map<String, byte[]> before = InputFixtures.getStateBytes(learner);
    restoreLearner(learner.snapshotState());
    List<Chunk> chunks = createChunks("bad", 25);

    sendChunks(chunks.subList(0, 4));
    sendChunks(chunks.subList(0, 1));

    Progress progress = learner.progress();
    assertThat(progress.getLedger().getAdmitted()).isEqualTo(20);
    assertThat(progress.getLedger().getDuplicate()).isEqualTo(5);
    assertThat(progress.getPurged()).isEqualTo(20);
    before.keySet().removeAll(List.of("ledger", "sessions", "purges"));
    assertThat(InputFixtures.getStateBytes(learner)).containsAllEntriesOf(before);

    sendChunks(chunks.subList(4, 5));
    assertThat(learner.progress().getReplaySize()).isEqualTo(5);
  }

  @ParameterizedTest
  @CsvSource({
    "dqn, replay.selector=uniform",
    "dqn, replay.selector=prioritized",
    "dqn, staleness.max_age=1000",
    "r2d2, replay.storage=disk",
    "ppo, replay.selector=freshest",
    "bc, replay.storage=heap"
  })
  void suspendsUpdatesUntilEmptiedBufferHasRefilled(String algorithm, String setting) {
    replaceLearner(algorithm, setting);
    sendChunks(createChunks("bad", 200));
    assertThat(learner.hasPendingUpdates()).isTrue();
    long version = learner.getVersion();

    purgeActor("bad");

    assertThat(learner.progress().getReplaySize()).isZero();
    assertThat(sendCommand("TRAIN 1").getOutcome()).isEqualTo(Outcome.REFUSED);
    List<Chunk> chunks = createChunks("good", 60);
    sendChunks(chunks.subList(0, 1));
    assertThat(learner.hasPendingUpdates()).isFalse();
    assertThat(learner.getStepsRequiredFor(1)).isBetween(1L, 20L);
    assertThat(learner.getVersion()).isEqualTo(version);
    sendChunks(chunks.subList(1, 12));
    assertThat(learner.getVersion()).isGreaterThan(version);
  }

  @Test
  void interruptsTrainCommandThatLosesItsSteps() {
    sendChunks(createChunks("bad", 50));
    learner.processInput(InputFixtures.createCommand("train", "TRAIN 1000"));

    purgeActor("bad");

    assertThat(responses)
        .extracting(Answer::getOutcome)
        .containsExactly(Outcome.INTERRUPTED, Outcome.APPLIED);
    assertThat(learner.hasPendingUpdates()).isFalse();
  }

  @ParameterizedTest
  @CsvSource({"SAVE a, a", "SET rollout.strategy=canary, stable"})
  void rollbackPurgesStepsSinceSaveIncludingBacklog(String saveCommand, String name) {
    List<Chunk> earlier = createChunks("good", 30);
    sendChunks(earlier);
    assertThat(sendCommand(saveCommand).getOutcome()).isEqualTo(Outcome.APPLIED);
    List<Chunk> later = createChunks("bad", 55);
    sendChunks(later.subList(0, 7));
    sendChunks(List.of(later.get(7).withSource(StepSource.DEMONSTRATION)));
    restoreLearner(learner.snapshotState());

    assertThat(
            sendCommand("ROLLBACK_PURGE " + name + "\noffsets=.." + (nextOffset + 2)).getMessage())
        .startsWith("rolled back")
        .endsWith("; purged 35 stored steps");
    sendChunks(later.subList(8, 11));

    assertThat(learner.getPurgeRules())
        .containsExactly(PurgeRule.parse("offsets=6..16 keep-demonstrations"));
    assertThat(learner.progress().getPurged()).isEqualTo(45);
    assertThat(learner.progress().getReplaySize()).isEqualTo(35);
    assertThat(countChunksInState(later.subList(7, 8))).as("the demonstration").isEqualTo(1);
    assertThat(countChunksInState(earlier)).isEqualTo(6);
  }

  @Test
  void reportsStepsAndRefusesSavesThatHaveNoLogPosition() {
    sendChunks(createChunks("bad", 30));
    sendCommand("SAVE a");
    Snapshot earlierFormat = learner.snapshotState();
    earlierFormat
        .sections()
        .keySet()
        .removeIf(name -> name.matches(".*/(provenance|log_position)"));
    restoreLearner(earlierFormat);
    sendChunks(createChunks("bad", 50).subList(6, 10));
    long version = learner.getVersion();

    assertThat(sendCommand("ROLLBACK_PURGE a").getMessage())
        .contains("did not record its log position");
    assertThat(learner.getVersion()).isEqualTo(version);
    assertThat(purgeActor("bad"))
        .startsWith("purged 20 stored steps, and could not check 30 steps");
    assertThat(purgeActor("bad")).startsWith("purged 0 stored steps, and could not check 30 steps");
  }

  @Test
  void withdrawsCanaryCandidate() {
    replaceLearner("dqn", "rollout={strategy: canary, interval: 3}");
    sendChunks(createChunks("bad", 50));

    purgeActor("bad");

    assertThat(learner.progress().getRollout().getLastEvent()).endsWith("steps were purged");
  }

  @Test
  void restoresRulesThatSpanSeveralPages() {
    for (int actor = 0; actor < 600; actor++) {
      purgeActor("actor-" + actor);
    }
    List<PurgeRule> rules = List.copyOf(learner.getPurgeRules());

    restoreLearner(InputFixtures.materializeSnapshot(learner));

    assertThat(learner.getPurgeRules()).hasSize(600).isEqualTo(rules);
  }

  @Test
  void refusesMalformedRuleWithoutRollingBack() {
    sendCommand("SAVE a");

    assertThat(sendCommand("PURGE").getMessage()).startsWith("invalid purge rule");
    assertThat(sendCommand("ROLLBACK_PURGE a\nall").getOutcome()).isEqualTo(Outcome.REFUSED);
    assertThat(learner.getVersion()).isZero();
  }
}
