package dev.freshet.learning.compute;

import static org.assertj.core.api.Assertions.assertThat;

import ai.djl.Device;
import ai.djl.pytorch.jni.JniUtils;
import dev.freshet.learning.InputFixtures;
import java.util.List;
import org.junit.jupiter.api.Test;

class TrainerTest {
  private static int getTorchThreadsDuringUpdate(Trainer trainer) {
    int[] threadCount = new int[1];
    trainer.runUpdate(() -> threadCount[0] = JniUtils.getNumThreads());
    return threadCount[0];
  }

  @Test
  void keepsTorchThreadCountWhenAnotherPolicySharesTheThread() {
    List<Device> cpu = Devices.resolveDevices(List.of("cpu"));
    try (Trainer modulePolicy = new Trainer(cpu, 2, 0)) {
      InputFixtures.createConfig(
              "dqn", InputFixtures.CAMERA_OBSERVATION, InputFixtures.TORCHSCRIPT_MODULE)
          .algorithm()
          .build(modulePolicy);
      assertThat(getTorchThreadsDuringUpdate(modulePolicy)).isEqualTo(2);

      try (Trainer mlpPolicy = new Trainer(cpu, 2, 0)) {
        InputFixtures.createConfig("dqn").algorithm().build(mlpPolicy);

        assertThat(JniUtils.getNumThreads()).isEqualTo(2);
        assertThat(getTorchThreadsDuringUpdate(mlpPolicy)).isEqualTo(1);
        assertThat(getTorchThreadsDuringUpdate(modulePolicy)).isEqualTo(2);
      }
    }
  }

  @Test
  void setsTorchThreadCountForLayerNormPolicyAfterMlpPolicyUpdates() {
    List<Device> cpu = Devices.resolveDevices(List.of("cpu"));
    try (Trainer mlpPolicy = new Trainer(cpu, 4, 0);
        Trainer normalizedPolicy = new Trainer(cpu, 4, 0)) {
      InputFixtures.createConfig("dqn").algorithm().build(mlpPolicy);
      InputFixtures.createConfig("sac", "algorithm.layer_norm=true")
          .algorithm()
          .build(normalizedPolicy);
      int expectedThreadCount = JniUtils.getNumThreads();

      assertThat(expectedThreadCount).isGreaterThan(1);
      assertThat(getTorchThreadsDuringUpdate(mlpPolicy)).isEqualTo(1);
      assertThat(getTorchThreadsDuringUpdate(normalizedPolicy)).isEqualTo(expectedThreadCount);
    }
  }
}
