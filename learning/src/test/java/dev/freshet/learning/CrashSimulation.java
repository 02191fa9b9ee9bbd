package dev.freshet.learning;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.schemas.purge.Provenance;
import dev.freshet.schemas.purge.PurgeRule;
import dev.freshet.schemas.state.Snapshot;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntSupplier;
import java.util.random.RandomGenerator;

/**
 * Simulates Flink's recovery: each crash restores the last snapshot and reprocesses the later
 * inputs.
 */
public final class CrashSimulation {
  /** Any four consecutive seeds cover logs with no commands, with commands, and with a canary. */
  private static final int MIN_SEED_COUNT = 4;

  private static final int MIN_CRASH_COUNT = 1000;

  /** Trials end after a few episodes. */
  private static final String ENABLE_CANARY =
      "SET rollout={strategy: canary, interval: 3, significance: 0.9, min_samples: 2, screening_samples: 0, rollback_after: 1}";

  private CrashSimulation() {}

  /** An input, and for a command the number of pending updates to run before it. */
  private record Entry(LearnerInput input, int updatesBefore) {}

  private record Checkpoint(Snapshot snapshot, int position, int completedUpdates) {}

  private static List<Entry> insertCommands(
      List<LearnerInput> steps, boolean canary, RandomGenerator random) {
    List<String> commands =
        List.of(
            "PAUSE",
            "COLLECT",
            "RESUME",
            "RESUME",
            "RESUME",
            "RESUME",
            "TRAIN 7",
            "SAVE",
            "SAVE a",
            "SAVE a",
            "DROP a",
            "PIN a",
            "UNPIN",
            "ROLLBACK a",
            "SET algorithm.learning_rate=0.01",
            "SET algorithm.batch_size=4",
            "SET replay.selector=prioritized",
            "SET staleness.max_lag=5",
            "SET saves.every=9",
            "EVALUATE",
            "EVALUATED",
            "PROMOTE a",
            "PROMOTE candidate",
            "PURGE",
            "ROLLBACK_PURGE a",
            "STOP",
            "START");
    List<Entry> log = new ArrayList<>();
    if (canary) {
      log.add(new Entry(InputFixtures.createCommand("canary", ENABLE_CANARY), 0));
    }
    for (int offset = 0; offset < steps.size(); offset++) {
      LearnerInput input = steps.get(offset);
      log.add(new Entry(input, 0));
      if (random.nextInt(6) == 0) {
        String text = commands.get(random.nextInt(commands.size()));
        LearnerInput command =
            InputFixtures.createCommand(
                String.valueOf(random.nextInt(200)),
                text.equals("PURGE") ? "PURGE " + createPurgeRule(offset, random).toText() : text);
        log.add(new Entry(command, random.nextInt(3)));
      }
    }
    return log;
  }

  /** Returns a rule for one actor or all, over offsets before and shortly after {@code offset}. */
  private static PurgeRule createPurgeRule(long offset, RandomGenerator random) {
    return new PurgeRule(
        random.nextBoolean()
            ? Provenance.hashName(List.of("a", "b", "c").get(random.nextInt(3)))
            : Provenance.NO_NAME,
        Provenance.NO_NAME,
        List.of(Math.max(0, offset - random.nextInt(60))),
        List.of(offset + random.nextInt(5)),
        PurgeRule.NO_TIME,
        PurgeRule.NO_TIME,
        PurgeRule.NO_TIME);
  }

  /**
   * Processes {@code log}. Before each action, {@code eventSource} may select a snapshot or a
   * crash.
   */
  private static Map<String, byte[]> runWithCrashes(
      LearnerConfig config, List<Entry> log, IntSupplier eventSource, AtomicInteger crashes) {
    Learner learner = new Learner(config);
    Checkpoint lastCheckpoint = new Checkpoint(learner.snapshotState(), 0, 0);
    int position = 0;
    int completedUpdates = 0;
    while (position < log.size()) {
      Entry entry = log.get(position);
      int event = eventSource.getAsInt();
      if (event == 0) {
        learner.close();
        learner = new Learner(config);
        learner.restoreState(lastCheckpoint.snapshot());
        position = lastCheckpoint.position();
        completedUpdates = lastCheckpoint.completedUpdates();
        crashes.incrementAndGet();
      } else if (event <= 2) {
        lastCheckpoint =
            new Checkpoint(InputFixtures.materializeSnapshot(learner), position, completedUpdates);
      } else if (learner.hasPendingUpdates()
          && (entry.input() instanceof LearnerInput.ChunkInput
              ? event % 2 == 0
              : completedUpdates < entry.updatesBefore())) {
        learner.runUpdate();
        completedUpdates++;
      } else {
        learner.processInput(ReleaseFixtures.adaptInput(learner, entry.input()));
        position++;
        completedUpdates = 0;
      }
    }
    try (Learner finished = learner) {
      InputFixtures.runPendingUpdates(finished);
      assertThat(finished.getVersion()).isPositive();
      return InputFixtures.getStateBytes(finished);
    }
  }

  /**
   * Crashes a learner over 1,000 times at random inputs, and fails if its final state differs in
   * any byte from that of a run without crashes.
   *
   * @param config the config to test; a small network and replay buffer keep the test fast
   */
  public static void check(LearnerConfig config) {
    AtomicInteger crashes = new AtomicInteger();
    for (int seed = 0; seed < MIN_SEED_COUNT || crashes.get() <= MIN_CRASH_COUNT; seed++) {
      RandomGenerator random = new SplittableRandom(seed);
      List<LearnerInput> steps =
          InputFixtures.withExpertSteps(InputFixtures.random(config, seed, 1200));
      List<Entry> log =
          seed % 2 == 0
              ? insertCommands(steps, seed % 4 == 0, random)
              : steps.stream().map(input -> new Entry(input, 0)).toList();

      Map<String, byte[]> expected = runWithCrashes(config, log, () -> 3, crashes);
      Map<String, byte[]> actual = runWithCrashes(config, log, () -> random.nextInt(8), crashes);

      assertThat(actual)
          .as("seed %d", seed)
          .containsOnlyKeys(expected.keySet())
          .containsAllEntriesOf(expected);
    }
  }
}
