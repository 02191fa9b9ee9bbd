package dev.freshet.learning;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.learning.compute.BatchedPredictor;
import dev.freshet.learning.preprocessing.TrainingNetwork;
import dev.freshet.policy.Policy;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.layers.InputLayer;
import java.nio.file.Path;
import java.util.Map;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class FloatImageTest {
  private static boolean hasConvolution(LearnerConfig config) {
    return config.algorithm().common().encoding().toLayers().stream()
        .anyMatch(InputLayer.Conv.class::isInstance);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "[3, 64, 64] | true",
        "[16, 20, 3] | true",
        "[64, 64] | true",
        "[4, 64] | false",
        "[32, 32] | false",
        "[2, 8, 8] | false"
      })
  void usesConvolutionOnlyForImageShapes(String shape, boolean expected) {
    assertThat(
            hasConvolution(InputFixtures.createConfig("dqn", "observation={shape: " + shape + "}")))
        .isEqualTo(expected);
  }

  @Test
  void storedRunKeepsMlpOrConvolution() {
    LearnerConfig config = InputFixtures.createConfig("dqn", "observation={shape: [3, 64, 64]}");
    LearnerConfig released = config.withStoredValues(Map.of());
    assertThat(hasConvolution(released)).isFalse();
    assertThat(released.immutableSettings().keySet()).noneMatch(key -> key.contains("encoder"));
    assertThat(hasConvolution(LearnerConfig.parseStored(released.yaml()))).isFalse();
    assertThat(hasConvolution(config.withStoredValues(config.values()))).isTrue();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "{shape: [2, 16, 18]}",
        "{camera: {shape: [16, 18, 2]}, depth: {shape: [2, 16, 16]}, joints: {shape: [2]}}"
      })
  void exportedPolicyReproducesTrainingOutputs(String space) {
    LearnerConfig config =
        InputFixtures.createConfig(
            "dqn",
            "observation=" + space,
            InputFixtures.SMALL_ENCODER,
            "algorithm.random_shift=1",
            "algorithm.normalize_observations=true");
    try (Learner learner = InputFixtures.trained(config, InputFixtures.random(config, 3, 100))) {
      assertThat(learner.progress().getUpdates()).isPositive();
      PolicyFile file = PolicyFile.decode(learner.exportPolicy().encode());
      float[] observation =
          InputFixtures.sampleSpace(
              config.general().spaces().observation(), new SplittableRandom(4));
      float[] expected = TrainingNetwork.computeOutputs(learner, observation);
      assertThat(new Policy(file).outputs(observation)).containsExactly(expected, within(1e-4f));
      try (BatchedPredictor server = new BatchedPredictor(file, "cpu", 1, Path.of("unused"))) {
        assertThat(server.outputs(observation)).containsExactly(expected, within(1e-4f));
      }
    }
  }
}
