package dev.freshet.learning;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.control.ConfigOverrides;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AutoThreadCountTest {
  private static final String YAML =
      "{policy: p, device: cpu, observation: {shape: [2]}, action: {discrete: 2}, algorithm: {name: dqn}}";

  @ParameterizedTest
  @CsvSource({"0, 1", "1, 1", "2, 2", "3, 2", "4, 2", "8, 4", "16, 8", "192, 8"})
  void resolvesDefaultFromProcessorCount(int processorCount, String expected) {
    assertThat(LearnerConfig.parse(YAML).resolveThreadCount(processorCount).values())
        .containsEntry("threads", expected);
  }

  @Test
  void keepsExplicitCount() {
    assertThat(LearnerConfig.parse(YAML, "threads=3").resolveThreadCount(16).general().threads())
        .isEqualTo(3);
  }

  @ParameterizedTest
  @CsvSource({"seed=0, 4", "threads=auto, 4", "threads=3, 3"})
  void restoredRunKeepsCountUnlessConfigSetsNumber(String assignment, int expected) {
    try (Learner learner = new Learner(LearnerConfig.parse(YAML).resolveThreadCount(8))) {
      LearnerConfig restored =
          ConfigOverrides.inheritStoredValues(
              LearnerConfig.parse(YAML, assignment), learner.snapshotState());
      assertThat(restored.resolveThreadCount(2).general().threads()).isEqualTo(expected);
    }
  }

  @ParameterizedTest
  @CsvSource({"seed=0, 1", "threads=auto, 4"})
  void runWithoutStoredCountKeepsOneThreadUnlessConfigSetsAuto(String assignment, int expected) {
    LearnerConfig continued = LearnerConfig.parse(YAML, assignment).withStoredValues(Map.of());
    assertThat(continued.resolveThreadCount(8).general().threads()).isEqualTo(expected);
  }
}
