package dev.freshet.learning;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.learning.replay.ReplayBuffer;
import dev.freshet.learning.replay.SampleSpec;
import dev.freshet.learning.replay.storage.PageFile;
import dev.freshet.policy.Policy;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.chunk.StepSource;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.LedgerCounts;
import dev.freshet.schemas.wire.Progress;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests demonstrations, interventions, and SAC's hybrid actions and critic ensembles. */
class ExpertDataTest {
  /** Creates steps of version 0 whose constant {@code reward} identifies them in a batch. */
  private static List<LearnerInput> createInputs(
      LearnerConfig config, String session, int count, double reward, StepSource source) {
    return InputFixtures.createConstantInputs(config, session, count, reward, OptionalLong.of(0))
        .stream()
        .<LearnerInput>map(input ->
            new LearnerInput.ChunkInput(
                new LearnerInput.Position(0, 0),
                ((LearnerInput.ChunkInput) input).chunk().withSource(source),
                true))
        .toList();
  }

  /** Returns how often each reward occurs in a batch of 1,000 rows. */
  private static Map<Float, Long> countSampledRewards(LearnerConfig config, Learner learner) {
    try (PageFile pageFile =
        new PageFile(Path.of(""), config.general().spaces(), new SampleSpec(1, 1, 1))) {
      ReplayBuffer replay =
          new ReplayBuffer(
              config.general().spaces(), config.replay(), new SampleSpec(1, 1, 1), 1000, pageFile);
      replay.restoreState(learner.snapshotState());
      FloatBuffer rewards = replay.sampleBatch(new SplittableRandom(0)).rewards().asFloatBuffer();
      return IntStream.range(0, 1000)
          .mapToObj(rewards::get)
          .collect(Collectors.groupingBy(reward -> reward, Collectors.counting()));
    }
  }

  @ParameterizedTest
  @CsvSource({"uniform, 0.5", "prioritized, 0.25"})
  void retainsDemonstrationsAndSamplesConfiguredFraction(String selector, double expertFraction) {
    LearnerConfig config =
        InputFixtures.createConfig(
            "dqn",
            "staleness.max_lag=none",
            "replay.expert_capacity=40",
            "replay.selector=" + selector,
            "replay.expert_share=" + expertFraction);
    try (Learner learner =
        InputFixtures.trained(
            config, createInputs(config, "shown", 30, 1, StepSource.DEMONSTRATION))) {
      assertThat(learner.getVersion()).isZero();
      assertThat(countSampledRewards(config, learner)).isEqualTo(Map.of(1f, 1000L));

      createInputs(config, "early", 200, 2, StepSource.INTERVENTION).forEach(learner::processInput);
      createInputs(config, "late", 10, 3, StepSource.INTERVENTION).forEach(learner::processInput);
      createInputs(config, "own", 500, 4, StepSource.POLICY).forEach(learner::processInput);

      Map<Float, Long> rewardCounts = countSampledRewards(config, learner);
      assertThat(rewardCounts)
          .containsOnlyKeys(1f, 3f, 4f)
          .containsEntry(4f, Math.round(1000 * (1 - expertFraction)));
      assertThat((double) rewardCounts.get(1f) / (1000 * expertFraction))
          .isCloseTo(0.75, within(0.07));
    }
  }

  @Test
  void countsExpertStepsAndNeverRejectsThemAsStale() {
    LearnerConfig config = InputFixtures.createConfig("dqn");
    try (Learner learner =
        InputFixtures.trained(
            config,
            InputFixtures.createConstantInputs(config, "s", 900, 1, OptionalLong.empty()))) {
      createInputs(config, "shown", 20, 1, StepSource.DEMONSTRATION).forEach(learner::processInput);
      createInputs(config, "helped", 250, 1, StepSource.INTERVENTION)
          .forEach(learner::processInput);
      createInputs(config, "helped", 250, 1, StepSource.INTERVENTION)
          .forEach(learner::processInput);
      createInputs(config, "own", 50, 1, StepSource.POLICY).forEach(learner::processInput);

      assertThat(learner.progress())
          .returns(
              new LedgerCounts(1470L, 1170L, 50L, 250L, 0L, 0L, 0L, 0L, 0L), Progress::getLedger)
          .returns(20L, Progress::getDemonstrations)
          .returns(250L, Progress::getInterventions)
          .returns(0.25, Progress::getInterventionRate);
    }
  }

  @Test
  void excludesIntervenedEpisodesFromBestMeanReturn() {
    LearnerConfig config = InputFixtures.createConfig("dqn");
    try (Learner learner =
        InputFixtures.trained(
            config, createInputs(config, "helped", 100, 9, StepSource.INTERVENTION))) {
      createInputs(config, "own", 45, 1, StepSource.POLICY).forEach(learner::processInput);
      assertThat(learner.progress().getBestMeanReturn()).isNull();

      // An episode is also excluded if its intervention steps were invalid.
      Chunk mixed =
          ((LearnerInput.ChunkInput) createInputs(config, "mixed", 5, 1, StepSource.POLICY).get(0))
              .chunk();
      try (Learner copy = new Learner(config)) {
        copy.restoreState(learner.snapshotState());
        copy.processInput(
            new LearnerInput.ChunkInput(
                new LearnerInput.Position(0, 0),
                mixed.slice(0, 2).withSource(StepSource.INTERVENTION),
                false));
        copy.processInput(
            new LearnerInput.ChunkInput(new LearnerInput.Position(0, 0), mixed.slice(2, 5), true));
        assertThat(copy.progress())
            .returns(30L, Progress::getEpisodes)
            .returns(null, Progress::getBestMeanReturn);
      }

      createInputs(config, "more", 5, 1, StepSource.POLICY).forEach(learner::processInput);
      assertThat(learner.progress().getBestMeanReturn()).isEqualTo(5);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"critics=2", "critics=5", "critics=1", "layer_norm=true"})
  void sacLearnsHybridDiscreteAndContinuousAction(String setting) {
    LearnerConfig config =
        InputFixtures.createConfig(
            "sac",
            InputFixtures.HYBRID_ACTION,
            "observation={discrete: 2}",
            "algorithm." + setting,
            "algorithm.network.hidden=[32, 32]",
            "algorithm.batch_size=64",
            "algorithm.learning_rate=0.005",
            "algorithm.initial_temperature=0.05",
            "replay={capacity: 2000, min_size: 300, samples_per_insert: 64}");
    List<LearnerInput> inputs = new ArrayList<>();
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin("p", "a", "s"),
            config.general().spaces(),
            1,
            chunk ->
                inputs.add(
                    new LearnerInput.ChunkInput(new LearnerInput.Position(0, 0), chunk, true)));
    RandomGenerator random = new SplittableRandom(0);
    for (int step = 0; step < 1300; step++) {
      float[] observation = {step % 2};
      float[] action = InputFixtures.sampleSpace(config.general().spaces().action(), random);
      // The optimal grip is observation + 1, and the optimal move depends on the grip.
      double reward =
          (action[0] == observation[0] + 1 ? 1 : 0)
              - Math.abs(action[1] - 2 * action[0]) / 2
              - Math.abs(action[2]) / 2;
      builder.addStep(
          new ChunkBuilder.Step(observation, action, 0, reward, observation, true, false),
          OptionalLong.empty());
    }

    try (Learner learner = InputFixtures.trained(config, inputs)) {
      Policy policy = new Policy(learner.exportPolicy());
      assertThat(policy.act(new float[] {0}).values())
          .containsExactly(new float[] {1, 2, 0}, within(0.5f));
      assertThat(policy.act(new float[] {1}).values())
          .containsExactly(new float[] {2, 4, 0}, within(0.5f));
    }
  }

  @Test
  void sacUpdatesActorOncePerCriticUpdatesInterval() {
    LearnerConfig config =
        InputFixtures.createConfig(
            "sac", "algorithm.critic_updates=3", "replay.samples_per_insert=0");
    try (Learner learner = InputFixtures.trained(config, InputFixtures.random(config, 0, 100))) {
      learner.processInput(InputFixtures.createCommand("1", "TRAIN 6"));
      List<Boolean> actorChanged = new ArrayList<>();
      while (learner.hasPendingUpdates()) {
        Snapshot before = learner.snapshotState();
        learner.runUpdate();
        assertThat(learner.snapshotState().getSection("parameters/critic1"))
            .isNotEqualTo(before.getSection("parameters/critic1"));
        actorChanged.add(
            !Arrays.equals(
                learner.snapshotState().getSection("parameters/actor"),
                before.getSection("parameters/actor")));
      }
      assertThat(actorChanged).containsExactly(false, false, true, false, false, true);
    }
  }
}
