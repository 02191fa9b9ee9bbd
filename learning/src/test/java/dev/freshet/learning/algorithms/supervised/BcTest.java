package dev.freshet.learning.algorithms.supervised;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.policy.Ensemble;
import dev.freshet.policy.Policy;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.IntBinaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class BcTest {
  private static final String CONTINUOUS_ACTION_SPACE = "action={low: [0], high: [4]}";

  private static float[] createOneHotState(int step) {
    float[] state = new float[3];
    state[step % 3] = 1;
    return state;
  }

  /**
   * Creates episodes that visit the three states in order. Each starts in the final state of the
   * previous one.
   */
  private static List<LearnerInput> createEpisodes(
      LearnerConfig config, int count, IntBinaryOperator action) {
    List<LearnerInput> inputs = new ArrayList<>();
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin("p", "a", "s"),
            config.general().spaces(),
            2,
            chunk ->
                inputs.add(
                    new LearnerInput.ChunkInput(
                        new LearnerInput.Position(0, inputs.size()), chunk, true)));
    for (int step = 0; step < 3 * count; step++) {
      builder.addStep(
          new ChunkBuilder.Step(
              createOneHotState(step),
              new float[] {action.applyAsInt(step / 3 + 1, step % 3)},
              0,
              0,
              createOneHotState(step + 1),
              false,
              step % 3 == 2),
          OptionalLong.empty());
    }
    inputs.add(InputFixtures.createCommand("1", "TRAIN 700"));
    return inputs;
  }

  private static LearnerConfig createConfig(String... overrides) {
    return InputFixtures.createConfig(
        "bc",
        Stream.concat(
                Stream.of(
                    "algorithm.learning_rate=0.02",
                    "algorithm.schedule={name: linear, updates: 700}",
                    "algorithm.network.hidden=[16]",
                    "replay.samples_per_insert=0"),
                Stream.of(overrides))
            .toArray(String[]::new));
  }

  @ParameterizedTest
  @ValueSource(strings = {"action={discrete: 4}", CONTINUOUS_ACTION_SPACE})
  void predictsActionChunk(String space) {
    LearnerConfig config =
        createConfig(space, "algorithm.action_chunk=3", "algorithm.ensemble_decay=-10");
    try (Learner learner =
        InputFixtures.trained(config, createEpisodes(config, 20, (episode, step) -> step + 1))) {
      Policy policy = new Policy(learner.exportPolicy());
      Ensemble ensemble = new Ensemble();

      // The observation stays the first state, and the ensemble follows the oldest predicted chunk.
      for (int action = 1; action <= 3; action++) {
        assertThat(ensemble.act(policy, createOneHotState(0)).values()[0])
            .isCloseTo(action, within(0.1f));
      }
      assertThat(learner.progress().getValidationLoss()).isLessThan(0.05);
    }
  }

  /**
   * A fifth of the actions are 3, and the others are 1. The minimum of the absolute error is their
   * median, and that of the squared error is their mean. In between, it is {@code beta / 4} above
   * the median, in units of half the range.
   */
  @ParameterizedTest
  @CsvSource({"0, 1", "0.4, 1.2", "1, 1.4"})
  void convergesToMinimumOfSmoothL1Loss(String beta, float expectedAction) {
    LearnerConfig config =
        createConfig(
            CONTINUOUS_ACTION_SPACE, "algorithm.validation=0", "algorithm.smooth_l1_beta=" + beta);
    try (Learner learner =
        InputFixtures.trained(
            config, createEpisodes(config, 20, (episode, step) -> episode % 5 == 0 ? 3 : 1))) {
      assertThat(new Policy(learner.exportPolicy()).act(createOneHotState(0)).values()[0])
          .isCloseTo(expectedAction, within(0.07f));
    }
  }

  @Test
  void storedRunKeepsAbsoluteErrorLoss() {
    String yaml =
        "{policy: p, observation: {shape: [2]}, action: {low: [0], high: [4]}, algorithm: {name: bc}}";

    assertThat(((BcSettings) LearnerConfig.parseStored(yaml).algorithm()).smoothL1Beta()).isZero();
    assertThat(((BcSettings) LearnerConfig.parse(yaml).algorithm()).smoothL1Beta()).isEqualTo(0.1);
  }

  @Test
  void masksActionsPastEpisodeEnd() {
    LearnerConfig config = createConfig("algorithm.action_chunk=4");
    try (Learner learner =
            InputFixtures.trained(config, createEpisodes(config, 20, (episode, step) -> step));
        Learner untrained = new Learner(config)) {
      float[] biases = learner.exportPolicy().tensors().get("dense1.bias").values();
      float[] initialBiases = untrained.exportPolicy().tensors().get("dense1.bias").values();

      assertThat(Arrays.copyOfRange(biases, 9, 12))
          .isEqualTo(Arrays.copyOfRange(initialBiases, 9, 12));
      assertThat(Arrays.copyOfRange(biases, 6, 9))
          .isNotEqualTo(Arrays.copyOfRange(initialBiases, 6, 9));
    }
  }

  @Test
  void evaluatesValidationEpisodesWithoutTrainingOnThem() {
    LearnerConfig config = createConfig(CONTINUOUS_ACTION_SPACE);
    try (Learner baseline =
            InputFixtures.trained(config, createEpisodes(config, 20, (episode, step) -> 1));
        Learner perturbed =
            InputFixtures.trained(
                config, createEpisodes(config, 20, (episode, step) -> episode % 10 == 6 ? 3 : 1))) {
      assertThat(perturbed.exportPolicy().encode()).isEqualTo(baseline.exportPolicy().encode());
      assertThat(perturbed.progress().getValidationLoss()).isCloseTo(1 - 0.1 / 2, within(0.02));
      assertThat(perturbed.progress().getReplaySize()).isEqualTo(54);
      assertThat(perturbed.progress().getLedger().getAdmitted()).isEqualTo(60);
    }
  }
}
