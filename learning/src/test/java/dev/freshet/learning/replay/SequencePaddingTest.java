package dev.freshet.learning.replay;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SequencePaddingTest {
  /** A restored learner has new buffers, whereas the other's hold rows of earlier batches. */
  @ParameterizedTest
  @CsvSource({"r2d2, seed=0", "impala, algorithm.network.memory=4", "ppo, seed=0"})
  void paddedUpdatesDoNotDependOnEarlierBatches(String algorithm, String override) {
    LearnerConfig config = InputFixtures.createConfig(algorithm, override, "device=[cpu, cpu]");
    List<LearnerInput> inputs = InputFixtures.random(config, 0, 120);
    try (Learner uninterrupted =
            InputFixtures.trained(config, inputs.subList(0, inputs.size() / 2));
        Learner restored = new Learner(config)) {
      long restoredVersion = uninterrupted.getVersion();
      restored.restoreState(InputFixtures.materializeSnapshot(uninterrupted));
      for (Learner learner : List.of(uninterrupted, restored)) {
        inputs.subList(inputs.size() / 2, inputs.size()).forEach(learner::processInput);
        InputFixtures.runPendingUpdates(learner);
      }

      assertThat(restored.getVersion()).isGreaterThan(restoredVersion);
      assertThat(restored.exportPolicy().encode()).isEqualTo(uninterrupted.exportPolicy().encode());
    }
  }
}
