package dev.freshet.learning.compute;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.learning.diagnostics.BackendComparison;
import dev.freshet.learning.diagnostics.CheckResult;
import dev.freshet.learning.diagnostics.Diagnostics;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Progress;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Compares the PyTorch backend with the CPU backend. Two CPU replicas run the same code as GPUs.
 */
class DevicesTest {
  /** Returns the devices that are compared with a single CPU. */
  String getDeviceNames() {
    return "cpu, cpu";
  }

  private String getDeviceOverride() {
    return "device=[" + getDeviceNames() + "]";
  }

  static Stream<LearnerConfig> provideConfigs() {
    // Seven rows do not divide evenly.
    return InputFixtures.getAllConfigs()
        .filter(config -> config.getTorchScriptFile().isEmpty())
        .map(config -> LearnerConfig.parse(config.yaml(), "device=cpu", "algorithm.batch_size=7"));
  }

  private static void assertSameWeightsAndLosses(Learner actual, Learner expected) {
    assertThat(expected.getVersion()).isGreaterThan(10);
    assertThat(BackendComparison.findDifferences(actual, expected)).isEmpty();
  }

  @ParameterizedTest(name = "{index}")
  @MethodSource("provideConfigs")
  void matchesSingleCpuTraining(LearnerConfig config) {
    List<LearnerInput> inputs = InputFixtures.random(config, 0, 100);
    try (Learner expected = InputFixtures.trained(config, inputs);
        Learner actual =
            InputFixtures.trained(
                LearnerConfig.parse(config.yaml(), getDeviceOverride()), inputs)) {
      assertThat(actual.progress().getDevice()).isEqualTo(getDeviceNames());
      assertSameWeightsAndLosses(actual, expected);
    }
  }

  @ParameterizedTest(name = "{index}")
  @MethodSource("provideConfigs")
  void restoresCheckpointsAcrossBackends(LearnerConfig config) {
    List<LearnerInput> inputs = InputFixtures.random(config, 0, 100);
    Learner migrating = new Learner(config);
    for (int i = 0; i < inputs.size(); i++) {
      migrating.processInput(inputs.get(i));
      Snapshot saved = InputFixtures.materializeSnapshot(migrating);
      migrating.close();
      migrating =
          new Learner(
              i / 3 % 2 == 0 ? config : LearnerConfig.parse(config.yaml(), getDeviceOverride()));
      migrating.restoreState(saved);
    }
    try (Learner actual = migrating;
        Learner expected = InputFixtures.trained(config, inputs)) {
      InputFixtures.runPendingUpdates(actual);
      assertSameWeightsAndLosses(actual, expected);
    }
  }

  @Test
  void countsNonFiniteLossAndLeavesWeightsUnchanged() {
    LearnerConfig config =
        InputFixtures.createConfig(
            "sac",
            getDeviceOverride(),
            "action={low: [0], high: [2]}",
            "replay.selector=prioritized");
    try (Learner learner =
            InputFixtures.trained(
                config,
                InputFixtures.createConstantInputs(config, "s", 50, 3e38, OptionalLong.empty()));
        Learner restored = new Learner(config)) {
      restored.restoreState(learner.snapshotState());
      assertThat(restored.progress())
          .returns(15L, Progress::getSkipped)
          .returns(0L, Progress::getUpdates);
      try (Learner untrained = new Learner(config)) {
        assertThat(learner.snapshotState().getSection("parameters/critic0"))
            .isEqualTo(untrained.snapshotState().getSection("parameters/critic0"));
      }
    }
  }

  @Test
  void passesDiagnosticsOfEveryAlgorithm() {
    assertThat(Diagnostics.checkAlgorithms(getDeviceNames()))
        .isNotEmpty()
        .allMatch(CheckResult::hasPassed);
  }

  @Test
  void rejectsMissingGpuWithRemedy() {
    assertThatThrownBy(() -> new Learner(InputFixtures.createConfig("dqn", "device=[cpu, gpu:99]")))
        .hasMessageContaining("device is gpu:99")
        .hasMessageContaining("NVIDIA driver");
  }
}
