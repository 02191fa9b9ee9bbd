package dev.freshet.learning.diagnostics;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.algorithms.Algorithms;
import dev.freshet.learning.compute.torch.CudaDriver;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class DiagnosticsTest {
  private static final LearnerConfig DQN = BackendComparison.createConfigs().get("dqn");

  @Test
  void comparesEveryAlgorithm() {
    assertThat(BackendComparison.createConfigs().keySet()).containsAll(Algorithms.getNames());
  }

  @Test
  void failsWhenUpdatesDiffer() {
    CheckResult result =
        Diagnostics.checkTraining("dqn", DQN, "device=[cpu, cpu]", "algorithm.gamma=0.5");
    assertThat(result.hasPassed()).isFalse();
    assertThat(result.detail()).contains("dense0.weight[", "loss ", "expected");
  }

  @Test
  void failsWhenNoUpdateIsMade() {
    assertThat(
            BackendComparison.compareTraining(
                LearnerConfig.parse(DQN.yaml(), "replay.min_size=90")))
        .containsExactly("the reference learner made no update");
  }

  @Test
  void rejectsOldOrBrokenDriverWithRemedy() {
    assertThat(
            Diagnostics.checkDriver(Optional.of(new CudaDriver(11_040, 0, List.of("T4"))))
                .remedy()
                .orElseThrow())
        .contains("CUDA 11.4", "driver 525");
    assertThat(
            Diagnostics.checkDriver(Optional.of(new CudaDriver(12_080, 803, List.of())))
                .remedy()
                .orElseThrow())
        .contains("error 803", "nvidia-smi");
  }

  @Test
  void failsOnlyWhenPytorchMissesGpusOfTheDriver() {
    Optional<CudaDriver> driver = Optional.of(new CudaDriver(12_080, 0, List.of("H100")));
    assertThat(Diagnostics.checkDriver(driver).hasPassed()).isTrue();
    assertThat(Diagnostics.checkDevices(driver, 0).hasPassed()).isFalse();
    assertThat(Diagnostics.checkDevices(driver, 1).hasPassed()).isTrue();
    assertThat(Diagnostics.checkDevices(Optional.empty(), 0).hasPassed()).isTrue();
  }
}
