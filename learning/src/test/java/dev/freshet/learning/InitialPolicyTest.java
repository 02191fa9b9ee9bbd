package dev.freshet.learning;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.policy.Policy;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.PolicyFile;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class InitialPolicyTest {
  private static PolicyFile trainPolicy(LearnerConfig config) {
    try (Learner learner = InputFixtures.trained(config, InputFixtures.random(config, 1, 200))) {
      return learner.exportPolicy();
    }
  }

  private static Policy initializePolicy(LearnerConfig config, PolicyFile from) {
    InitialPolicy initial = new InitialPolicy(from);
    initial.checkCompatible(config);
    try (Learner learner = new Learner(config);
        Learner restored = new Learner(config)) {
      learner.initializeFrom(initial);
      restored.restoreState(learner.snapshotState());
      assertThat(restored.exportPolicy().description().rule())
          .isNotEqualTo(new ActionSelector.SquashedGaussian(true));
      return new Policy(restored.exportPolicy(), InputFixtures.SCRIPT_RUNNER);
    }
  }

  @ParameterizedTest(name = "{index}")
  @MethodSource("dev.freshet.learning.InputFixtures#getAllConfigs")
  void versionZeroMatchesInitialPolicyOutputs(LearnerConfig config) {
    PolicyFile source = trainPolicy(config);
    Policy policy = initializePolicy(config, source);

    assertThat(policy.version()).isZero();
    float[] observation =
        InputFixtures.sampleSpace(config.general().spaces().observation(), new SplittableRandom(0));
    assertThat(policy.outputs(observation))
        .isEqualTo(new Policy(source, InputFixtures.SCRIPT_RUNNER).outputs(observation));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {"dqn | algorithm.dueling=false", "dqn | algorithm.dueling=true", "sac | seed=0"})
  void transfersBehaviorCloningActionsToAnotherAlgorithm(String algorithm, String setting) {
    LearnerConfig config = InputFixtures.createConfig(algorithm, setting);
    PolicyFile clone =
        trainPolicy(
            InputFixtures.createConfig(
                "bc", "algorithm.action_chunk=3", "action=" + config.general().spaces().action()));
    Policy policy = initializePolicy(config, clone);
    RandomGenerator random = new SplittableRandom(0);

    for (int i = 0; i < 50; i++) {
      float[] observation = {
        random.nextFloat(-30, 30), random.nextFloat(-30, 30), random.nextFloat(-30, 30)
      };
      assertThat(policy.act(observation).values())
          .containsExactly(new Policy(clone).act(observation).values(), within(1e-5f));
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "algorithm.network.hidden=[9] | the policy file requires algorithm.network.hidden=[8, 8]",
        "algorithm.normalize_observations=true | the policy file requires algorithm.normalize_observations=false",
        "algorithm.network.activation=tanh | the policy file requires algorithm.network.activation=relu",
        "action={discrete: 4} | the policy file has observation"
      })
  void rejectsIncompatiblePolicyAndNamesSetting(String setting, String message) {
    InitialPolicy initial = new InitialPolicy(trainPolicy(InputFixtures.createConfig("dqn")));

    assertThatThrownBy(() -> initial.checkCompatible(InputFixtures.createConfig("dqn", setting)))
        .hasMessageStartingWith(message);
  }

  @Test
  void listsEverySettingThatMustChange() {
    String image = "observation={shape: [8, 8, 3], dtype: uint8}";
    LearnerConfig source =
        InputFixtures.createConfig(
            "impala", image, "algorithm.network.memory=4", "algorithm.network.encoder.features=6");
    try (Learner learner = new Learner(source)) {
      InitialPolicy initial = new InitialPolicy(learner.exportPolicy());

      assertThatThrownBy(() -> initial.checkCompatible(InputFixtures.createConfig("impala", image)))
          .hasMessage(
              "the policy file requires algorithm.network.memory=4 and algorithm.network.encoder.features=6,"
                  + " but the config has algorithm.network.memory=none and algorithm.network.encoder.features=64");
    }
  }
}
