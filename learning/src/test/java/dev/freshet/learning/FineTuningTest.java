package dev.freshet.learning;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.policy.Policy;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.wire.Progress;
import java.util.Arrays;
import java.util.Map;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class FineTuningTest {
  private static final String BOX_ACTION = "action={low: [0, -2], high: [5, 1]}";
  private static final float[] OBSERVATION = {1, 0, 0};
  private static final double REWARD = -300;

  /** Trains on identical one-step episodes, whose Q-value is {@link #REWARD}. */
  private static Progress trainOnConstantReward(Learner learner, int updateCount) {
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin("p", "a", "s"),
            learner.getConfig().general().spaces(),
            1,
            chunk ->
                learner.processInput(
                    new LearnerInput.ChunkInput(
                        new LearnerInput.Position(0, chunk.sequence()), chunk, true)));
    for (int step = 0; step < 10; step++) {
      builder.addStep(
          new ChunkBuilder.Step(
              OBSERVATION, new float[] {1, 0}, 0, REWARD, OBSERVATION, true, false),
          OptionalLong.empty());
    }
    learner.processInput(InputFixtures.createCommand("1", "TRAIN " + updateCount));
    InputFixtures.runPendingUpdates(learner);
    return learner.progress();
  }

  private static PolicyFile createPolicy(LearnerConfig config) {
    try (Learner learner = new Learner(config)) {
      return learner.exportPolicy();
    }
  }

  /** Returns a learner that was initialized and then restored, as after a failure. */
  private static Learner initializeLearner(LearnerConfig config, PolicyFile file) {
    InitialPolicy initial = new InitialPolicy(PolicyFile.decode(file.encode()));
    initial.checkCompatible(config);
    try (Learner learner = new Learner(config)) {
      learner.initializeFrom(initial);
      Learner restored = new Learner(config);
      restored.restoreState(learner.snapshotState());
      return restored;
    }
  }

  @ParameterizedTest
  @CsvSource({"sac, false", "sac, true", "iql, false"})
  void startsWithQValuesOfIqlCritics(String algorithm, boolean layerNorm) {
    String setting = "algorithm.layer_norm=" + layerNorm;
    PolicyFile file;
    try (Learner offline =
        new Learner(
            InputFixtures.createConfig(
                "iql", BOX_ACTION, setting, "algorithm.learning_rate=0.01"))) {
      trainOnConstantReward(offline, 200);
      file = offline.exportPolicy();
    }

    try (Learner online =
        initializeLearner(InputFixtures.createConfig(algorithm, BOX_ACTION, setting), file)) {
      assertThat(new Policy(online.exportPolicy()).outputs(OBSERVATION))
          .isEqualTo(new Policy(file).outputs(OBSERVATION));
      assertThat(trainOnConstantReward(online, 1).getMetrics().get("q_value"))
          .isCloseTo((float) REWARD, within(1f));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"algorithm.critics=3", "algorithm.layer_norm=true"})
  void rejectsOtherCriticsAndNamesSettings(String setting) {
    InitialPolicy initial =
        new InitialPolicy(createPolicy(InputFixtures.createConfig("iql", BOX_ACTION)));

    assertThatThrownBy(() -> initial.checkCompatible(InputFixtures.createConfig("sac", setting)))
        .hasMessageStartingWith(
            "the policy file's critics require algorithm.critics=2 and algorithm.layer_norm=false, but");
  }

  @Test
  void sacExploresNearCloneAndKeepsItDuringCriticWarmup() {
    PolicyFile clone = createPolicy(InputFixtures.createConfig("bc", BOX_ACTION));
    LearnerConfig config =
        InputFixtures.createConfig("sac", "algorithm.fine_tuning.critic_warmup=5");
    try (Learner learner = initializeLearner(config, clone)) {
      float[] initialOutputs = new Policy(learner.exportPolicy()).outputs(OBSERVATION);
      assertThat(Arrays.copyOfRange(initialOutputs, 2, 4)).containsExactly(-2, -2);

      trainOnConstantReward(learner, 5);
      assertThat(new Policy(learner.exportPolicy()).outputs(OBSERVATION)).isEqualTo(initialOutputs);

      learner.processInput(InputFixtures.createCommand("2", "TRAIN 1"));
      InputFixtures.runPendingUpdates(learner);
      assertThat(new Policy(learner.exportPolicy()).outputs(OBSERVATION))
          .isNotEqualTo(initialOutputs);
      assertThat(learner.progress().getMetrics().get("temperature"))
          .isCloseTo(0.01f, within(1e-6f));
    }
  }

  @Test
  void anchorKeepsActorNearInitialPolicy() {
    assertThat(measureActorDrift(30)).isLessThan(measureActorDrift(0) / 5);
  }

  private static float measureActorDrift(double anchorWeight) {
    LearnerConfig config =
        InputFixtures.createConfig(
            "sac",
            "algorithm.learning_rate=0.03",
            "algorithm.fine_tuning={critic_warmup: 100, anchor_weight: " + anchorWeight + "}");
    PolicyFile initial = createPolicy(config);
    try (Learner learner = initializeLearner(config, initial)) {
      trainOnConstantReward(learner, 300);
      return Math.abs(
          new Policy(learner.exportPolicy()).outputs(OBSERVATION)[0]
              - new Policy(initial).outputs(OBSERVATION)[0]);
    }
  }

  @Test
  void criticWarmupLeavesImageEncoderUnchanged() {
    LearnerConfig config =
        InputFixtures.createConfig(
            "sac", InputFixtures.CAMERA_OBSERVATION, InputFixtures.SMALL_ENCODER);
    PolicyFile initial = createPolicy(config);
    try (Learner learner = initializeLearner(config, initial)) {
      InputFixtures.random(config, 0, 60).forEach(learner::processInput);

      assertThat(learner.getVersion()).isPositive();
      assertThat(learner.exportPolicy().tensors())
          .usingRecursiveComparison()
          .isEqualTo(initial.tensors());
    }
  }

  @Test
  void iqlExploresNearClone() {
    PolicyFile clone = createPolicy(InputFixtures.createConfig("bc", BOX_ACTION));
    try (Learner learner =
        initializeLearner(InputFixtures.createConfig("iql", BOX_ACTION), clone)) {
      assertThat(new Policy(learner.exportPolicy()).outputs(OBSERVATION)).endsWith(-2, -2);
    }
  }

  @ParameterizedTest
  @CsvSource({"seed=0, 0.04", "algorithm.epsilon.start=0.3, 0.3"})
  void dqnStartsAtFinalEpsilonUnlessConfigSetsStart(String setting, double expectedEpsilon) {
    PolicyFile clone = createPolicy(InputFixtures.createConfig("bc"));
    LearnerConfig config =
        LearnerConfig.parse(InputFixtures.createConfig("dqn", setting).toJobYaml());
    try (Learner learner = initializeLearner(config, clone)) {
      assertThat(learner.exportPolicy().description().rule())
          .isEqualTo(new ActionSelector.EpsilonGreedy(expectedEpsilon));
    }
  }

  @Test
  void runThatPredatesFineTuningKeysKeepsItsBehavior() {
    assertThat(InputFixtures.createConfig("dqn").withStoredValues(Map.of()).values())
        .containsEntry("algorithm.fine_tuning.epsilon", "none");
    assertThat(InputFixtures.createConfig("sac").withStoredValues(Map.of()).values())
        .containsEntry("algorithm.fine_tuning.log_std", "none")
        .containsEntry("algorithm.fine_tuning.temperature", "none")
        .containsEntry("algorithm.fine_tuning.actor_rate_factor", "1.0")
        .containsEntry("algorithm.fine_tuning.anchor_weight", "0.0")
        .containsEntry("algorithm.fine_tuning.critic_warmup", "0");
  }
}
