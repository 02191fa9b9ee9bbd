package dev.freshet.learning.replay;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.learning.replay.storage.PageFile;
import dev.freshet.policy.Action;
import dev.freshet.policy.Ensemble;
import dev.freshet.policy.Policy;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.wire.Progress;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SequenceReplayTest {
  /** Generates steps of three sessions from the learner's policy, with random chunk boundaries. */
  private static void generateChunks(Learner learner, int steps, Consumer<Chunk> sink) {
    RandomGenerator random = new SplittableRandom(0);
    Policy policy = new Policy(learner.exportPolicy());
    Space space = policy.spaces().observation();
    List<ChunkBuilder> builders =
        Stream.of("a", "b", "c")
            .map(name ->
                new ChunkBuilder(new Chunk.Origin("p", name, name), policy.spaces(), 7, sink))
            .toList();
    List<Ensemble> ensembles = Stream.generate(Ensemble::new).limit(3).toList();
    float[][] lastObservations = new float[3][space.width()];
    for (int step = 0; step < steps; step++) {
      int sessionIndex = random.nextInt(3);
      Action action =
          ensembles.get(sessionIndex).explore(policy, lastObservations[sessionIndex], random);
      ChunkBuilder.Step transition =
          new ChunkBuilder.Step(
              lastObservations[sessionIndex],
              action.values(),
              action.logProb(),
              step,
              InputFixtures.sampleSpace(space, random),
              random.nextInt(40) == 0,
              random.nextInt(40) == 0);
      builders
          .get(sessionIndex)
          .addStep(
              transition, OptionalLong.empty(), ensembles.get(sessionIndex).getPreviousState());
      lastObservations[sessionIndex] = transition.nextObservation();
      if (transition.terminated() || transition.truncated()) {
        ensembles.get(sessionIndex).reset();
      } else if (random.nextInt(9) == 0) {
        builders.get(sessionIndex).flush();
      }
    }
  }

  private static LearnerInput toInput(Chunk chunk) {
    return new LearnerInput.ChunkInput(new LearnerInput.Position(0, 0), chunk, true);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "ppo | seed=0",
        "ppo | action={low: [0, -2], high: [5, 1]}",
        "impala | action={low: [0, -2], high: [5, 1]}",
        "impala | algorithm.network.memory=5"
      })
  void learnerLogProbsMatchActorLogProbs(String algorithm, String setting) {
    for (String selector : List.of("fifo", "freshest")) {
      try (Learner learner =
          new Learner(
              InputFixtures.createConfig(
                  algorithm,
                  setting,
                  "algorithm.learning_rate=0",
                  "algorithm.batch_size=50",
                  "replay={selector: " + selector + "}"))) {
        generateChunks(learner, 2000, chunk -> learner.processInput(toInput(chunk)));

        assertThat(learner.getVersion()).isGreaterThan(35);
        assertThat(learner.progress().getMetrics().get("drift")).isBetween(Float.MIN_VALUE, 1e-5f);
      }
    }
  }

  @Test
  void burnsInFromRecurrentStateSentByActor() {
    LearnerConfig config =
        InputFixtures.createConfig(
            "r2d2",
            "algorithm.sequence_length=6",
            "algorithm.burn_in=4",
            "algorithm.n_step=3",
            "replay={samples_per_insert: 0}");
    // Each step's reward is its index.
    Map<Integer, byte[]> states = new HashMap<>();
    Map<Integer, List<Integer>> episodes = new HashMap<>();
    Map<String, List<Integer>> byName = new HashMap<>();
    SampleSpec spec = config.algorithm().common().window();
    ReplayBuffer replay =
        new ReplayBuffer(
            config.general().spaces(),
            config.replay(),
            spec,
            200,
            new PageFile(Path.of(""), config.general().spaces(), spec));
    try (Learner learner = new Learner(config)) {
      generateChunks(
          learner,
          600,
          chunk -> {
            FloatBuffer rewards = chunk.getColumnBuffer(Column.REWARD).asFloatBuffer();
            states.put((int) rewards.get(0), chunk.getRecurrentState());
            List<Integer> episode =
                byName.computeIfAbsent(
                    chunk.origin().session() + chunk.episode(), _ -> new ArrayList<>());
            while (rewards.hasRemaining()) {
              episode.add((int) rewards.get());
              episodes.put(episode.getLast(), episode);
            }
            learner.processInput(toInput(chunk));
          });
      replay.restoreState(learner.snapshotState());
    }

    HostBatch batch = replay.sampleBatch(new SplittableRandom(0));
    SequenceLayout layout = batch.sequences().orElseThrow();
    assertThat(layout.getSequenceCount()).isEqualTo(200);
    List<Integer> postBurnInRows = new ArrayList<>();
    for (int sequence = 0, row = 0; sequence < 200; sequence++, row++) {
      List<Integer> steps = new ArrayList<>();
      List<Integer> lossSteps = new ArrayList<>();
      for (; layout.transitionMask.getFloat(4 * row) == 1; row++) {
        steps.add((int) batch.rewards().getFloat(4 * row));
        lossSteps.addAll(
            steps.subList(steps.size() - (int) batch.lossMask().getFloat(4 * row), steps.size()));
      }
      IntStream.rangeClosed(row - steps.size() + steps.indexOf(lossSteps.get(0)), row)
          .forEach(postBurnInRows::add);
      List<Integer> episode = episodes.get(steps.get(0));
      int first = episode.indexOf(lossSteps.get(0));
      assertThat(episode).containsSequence(steps);
      assertThat(layout.initialStates.slice(32 * sequence, 32))
          .isEqualTo(ByteBuffer.wrap(states.get(steps.get(0))));
      assertThat(steps.indexOf(lossSteps.get(0))).isBetween(Math.min(4, first), 4 + 6);
      assertThat(lossSteps).isEqualTo(episode.subList(first, Math.min(episode.size(), first + 6)));
      assertThat(steps).endsWith(episode.get(Math.min(episode.size(), first + 8) - 1));
    }
    assertThat(
            IntStream.range(0, layout.getPostBurnInRowCount())
                .map(i -> layout.postBurnInRows.getInt(4 * i)))
        .isEqualTo(postBurnInRows);
  }

  @Test
  void interruptsTrainCommandAndAcceptsStepsWhenReplayExpires() {
    LearnerConfig config =
        InputFixtures.createConfig(
            "impala", "replay={samples_per_insert: 0}", "staleness.max_age=2");
    try (Learner learner =
        InputFixtures.trained(
            config, InputFixtures.createConstantInputs(config, "s", 100, 1, OptionalLong.of(0)))) {
      learner.processInput(InputFixtures.createCommand("1", "TRAIN 9"));
      InputFixtures.runPendingUpdates(learner);

      assertThat(learner.progress())
          .returns(3L, Progress::getVersion)
          .returns(100L - 3 * 8, Progress::getExpired);
      assertThat(learner.getCommandResponses().get(0).getMessage())
          .isEqualTo("too few fresh steps were left for the last 6 updates");
      assertThat(
              learner.isReadyFor(
                  InputFixtures.createConstantInputs(config, "t", 5, 1, OptionalLong.of(3)).get(0)))
          .isTrue();
    }
  }

  @Test
  void normalizedLossIsInvariantToRewardScale() {
    LearnerConfig config = InputFixtures.createConfig("ppo", "replay={min_size: 0}");
    try (Learner small =
            InputFixtures.trained(
                config,
                InputFixtures.createConstantInputs(config, "s", 200, 1, OptionalLong.empty()));
        Learner large =
            InputFixtures.trained(
                config,
                InputFixtures.createConstantInputs(config, "s", 200, 1024, OptionalLong.empty()))) {
      assertThat(large.progress().getLosses().get("total"))
          .isCloseTo(small.progress().getLosses().get("total"), within(1e-3f));
    }
  }
}
