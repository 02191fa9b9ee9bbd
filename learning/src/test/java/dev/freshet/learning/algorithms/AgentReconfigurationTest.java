package dev.freshet.learning.algorithms;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.learning.compute.Devices;
import dev.freshet.learning.compute.Trainer;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AgentReconfigurationTest {
  private static boolean reconfigureAgent(Algorithm current, Algorithm next) {
    try (Trainer trainer = new Trainer(Devices.resolveDevices(List.of("cpu")), 1, 0)) {
      return current.build(trainer).reconfigure(next);
    }
  }

  private static byte[] finishTraining(Learner learner, List<LearnerInput> inputs) {
    inputs.forEach(learner::processInput);
    InputFixtures.runPendingUpdates(learner);
    return learner.exportPolicy().encode();
  }

  @ParameterizedTest
  @CsvSource({
    "dqn, weight_decay=0.5",
    "dqn, max_grad_norm=0.001",
    "dqn, target_update_interval=2",
    "dqn, epsilon.start=0.5",
    "dqn, gamma=0.1",
    "r2d2, rescale=false",
    "r2d2, loss=rescaled_mse",
    "sac, tau=0.5",
    "sac, target_entropy=30",
    "sac, weight_decay=0.5",
    "sac, critic_updates=3",
    "ppo, clip=0.9",
    "ppo, epochs=3",
    "ppo, lambda=0.1",
    "ppo, value_weight=50",
    "impala, entropy_weight=0.5",
    "impala, weight_decay=0.5",
    "bc, ensemble_decay=1",
    "bandit, weight_decay=0.5",
    "alphazero, simulations=3"
  })
  void appliesScalarInPlaceWithSameResultAsRebuild(String algorithm, String assignment) {
    assertAppliedInPlace(algorithm, "device=cpu", assignment);
  }

  /** Two devices select the libtorch backend, on which each scalar is an input tensor. */
  @ParameterizedTest
  @CsvSource({
    "dqn, learning_rate=0.1",
    "dqn, weight_decay=0.5",
    "dqn, max_grad_norm=0.001",
    "r2d2, learning_rate=0.1",
    "r2d2, gamma=0.1",
    "sac, learning_rate=0.1",
    "sac, gamma=0.1",
    "sac, tau=0.5",
    "ppo, learning_rate=0.1",
    "ppo, gamma=0.1",
    "ppo, clip=0.9",
    "ppo, entropy_weight=0.5",
    "ppo, minibatch_size=8",
    "impala, learning_rate=0.1",
    "impala, gamma=0.1",
    "impala, lambda=0.1",
    "bc, learning_rate=0.1",
    "bandit, learning_rate=0.1",
    "alphazero, learning_rate=0.1"
  })
  void appliesScalarInPlaceOnTorchBackend(String algorithm, String assignment) {
    assertAppliedInPlace(algorithm, "device=[cpu, cpu]", assignment);
  }

  private static void assertAppliedInPlace(String algorithm, String device, String assignment) {
    LearnerConfig config = InputFixtures.createConfig(algorithm, device);
    LearnerConfig changed =
        InputFixtures.createConfig(algorithm, device, "algorithm." + assignment);
    assertThat(reconfigureAgent(config.algorithm(), changed.algorithm())).isTrue();

    List<LearnerInput> inputs = InputFixtures.random(config, 0, 120);
    List<LearnerInput> secondHalf = inputs.subList(inputs.size() / 2, inputs.size());
    try (Learner inPlace = InputFixtures.trained(config, inputs.subList(0, inputs.size() / 2));
        Learner rebuilt = new Learner(changed);
        Learner unchanged = new Learner(config)) {
      rebuilt.restoreState(InputFixtures.materializeSnapshot(inPlace));
      unchanged.restoreState(InputFixtures.materializeSnapshot(inPlace));
      inPlace.processInput(InputFixtures.createCommand("1", "SET algorithm." + assignment));

      assertThat(finishTraining(inPlace, secondHalf))
          .isEqualTo(finishTraining(rebuilt, secondHalf))
          .isNotEqualTo(finishTraining(unchanged, secondHalf));
    }
  }

  @ParameterizedTest
  @CsvSource({
    "dqn, batch_size=4",
    "dqn, n_step=2",
    "dqn, loss=huber",
    "dqn, dueling=true",
    "r2d2, burn_in=1",
    "sac, critics=3",
    "ppo, network.hidden=[4]",
    "bc, normalize_observations=true"
  })
  void requiresRebuildForStructuralChange(String algorithm, String assignment) {
    Algorithm current = InputFixtures.createConfig(algorithm).algorithm();
    Algorithm next = InputFixtures.createConfig(algorithm, "algorithm." + assignment).algorithm();

    assertThat(reconfigureAgent(current, next)).isFalse();
  }

  @Test
  void requiresRebuildForCustomDqnLoss() {
    DqnSettings builtIn = (DqnSettings) InputFixtures.createConfig("dqn").algorithm();
    DqnSettings custom = builtIn.withLoss(trainer -> DqnLoss.huber(trainer, 8));

    assertThat(reconfigureAgent(custom, custom)).isFalse();
  }
}
