package dev.freshet.learning.compute;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.Policy;
import dev.freshet.policy.Predictor;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class BatchedPredictorTest {
  static Stream<LearnerConfig> provideConfigs() {
    return InputFixtures.getAllConfigs();
  }

  @ParameterizedTest(name = "{index}")
  @MethodSource("provideConfigs")
  void matchesPlainJavaForwardPassAfterLoadingWeights(LearnerConfig config) {
    Path module = InputFixtures.GOLDEN_DIRECTORY.resolve("eye.pt");
    try (Learner untrained = new Learner(config);
        Learner trained = InputFixtures.trained(config, InputFixtures.random(config, 0, 60));
        BatchedPredictor predictor =
            new BatchedPredictor(untrained.exportPolicy(), "cpu", 1, module)) {
      predictor.loadWeights(trained.exportPolicy());
      RandomGenerator random = new SplittableRandom(0);
      float[][] observations = new float[3][];
      Arrays.setAll(
          observations,
          row -> InputFixtures.sampleSpace(config.general().spaces().observation(), random));
      float[][] states = new float[3][predictor.metadata().stateWidth()];
      for (int row = 0; row < states.length; row++) {
        Arrays.fill(states[row], 0.3f * row);
      }

      Predictor.Prediction actual = predictor.predict(observations, states);

      Predictor.Prediction expected =
          new Policy(trained.exportPolicy(), InputFixtures.SCRIPT_RUNNER)
              .predict(observations, states);
      for (int row = 0; row < observations.length; row++) {
        assertThat(actual.outputs()[row]).containsExactly(expected.outputs()[row], within(1e-4f));
        assertThat(actual.states()[row]).containsExactly(expected.states()[row], within(1e-4f));
      }
    }
  }
}
