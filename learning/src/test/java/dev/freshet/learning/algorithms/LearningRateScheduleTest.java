package dev.freshet.learning.algorithms;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.preprocessing.TrainingNetwork;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class LearningRateScheduleTest {
  private static final String ALGORITHMS = "dev.freshet.learning.InputFixtures#getAlgorithmNames";

  @ParameterizedTest
  @CsvSource({
    "constant, 0, 0.1",
    "constant, 9, 1",
    "constant, 500, 1",
    "linear, 10, 1",
    "linear, 35, 0.8",
    "linear, 110, 0.2",
    "linear, 500, 0.2",
    "cosine, 4, 0.5",
    "cosine, 35, 0.882843",
    "cosine, 60, 0.6",
    "cosine, 500, 0.2"
  })
  void warmsUpThenDecaysToFinalRate(String name, long updateCount, double expectedRate) {
    LearnerConfig config =
        InputFixtures.createConfig(
            "dqn",
            "algorithm.learning_rate=1",
            "algorithm.schedule={name: " + name + ", warmup: 10, updates: 110, floor: 0.2}");

    assertThat(config.algorithm().common().schedule().getLearningRate(updateCount))
        .isCloseTo(expectedRate, within(1e-6));
  }

  @Test
  void rejectsDecayScheduleWithoutUpdateCount() {
    assertThatThrownBy(() -> InputFixtures.createConfig("dqn", "algorithm.schedule.name=cosine"))
        .hasMessageContaining("algorithm.schedule.updates is required for the cosine schedule");
  }

  private static float[] computeOutputsAfterTraining(
      String algorithm, int inputCount, String... settings) {
    LearnerConfig config = InputFixtures.createConfig(algorithm, settings);
    try (Learner learner =
        InputFixtures.trained(
            config, InputFixtures.random(config, 0, 600).subList(0, inputCount))) {
      return TrainingNetwork.computeOutputs(
          learner,
          Arrays.copyOf(
              InputFixtures.createConstantObservation(),
              learner.getConfig().general().spaces().observation().width()));
    }
  }

  @ParameterizedTest
  @MethodSource(ALGORITHMS)
  void stopsChangingWeightsAtZeroLearningRate(String algorithm) {
    String schedule = "algorithm.schedule={name: linear, updates: 5}";

    assertThat(computeOutputsAfterTraining(algorithm, 60, schedule))
        .isEqualTo(computeOutputsAfterTraining(algorithm, 40, schedule))
        .isNotEqualTo(computeOutputsAfterTraining(algorithm, 0, schedule));
  }

  @ParameterizedTest
  @MethodSource(ALGORITHMS)
  void appliesWeightDecayAndGradientClipping(String algorithm) {
    assertThat(computeOutputsAfterTraining(algorithm, 40))
        .isNotEqualTo(computeOutputsAfterTraining(algorithm, 40, "algorithm.weight_decay=0.5"))
        .isNotEqualTo(computeOutputsAfterTraining(algorithm, 40, "algorithm.max_grad_norm=0.001"));
  }
}
