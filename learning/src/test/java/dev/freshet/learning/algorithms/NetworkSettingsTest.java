package dev.freshet.learning.algorithms;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.learning.ConfigCompatibility;
import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import org.junit.jupiter.api.Test;

class NetworkSettingsTest {
  private static final String TANH = "algorithm.network.activation=tanh";

  private static PolicyFile exportInitialPolicy(String algorithm, String... overrides) {
    try (Learner learner = new Learner(InputFixtures.createConfig(algorithm, overrides))) {
      return learner.exportPolicy();
    }
  }

  @Test
  void exportsTanhAsLayersOfTheFirstRelease() {
    assertThat(exportInitialPolicy("dqn", TANH).description().layers())
        .containsExactly(
            new Layer.Dense("dense0", 8, false),
            new Layer.Tanh(),
            new Layer.Dense("dense1", 8, false),
            new Layer.Tanh(),
            new Layer.Dense("dense2", 3, false));
  }

  @Test
  void rejectsChangedActivationOnResume() {
    LearnerConfig relu = InputFixtures.createConfig("dqn");
    LearnerConfig tanh = InputFixtures.createConfig("dqn", TANH);

    assertThatThrownBy(() -> ConfigCompatibility.checkResumable(tanh, relu.immutableSettings()))
        .hasMessageStartingWith(
            "algorithm.network.activation is tanh, but the run began with relu");
    assertThatThrownBy(() -> ConfigCompatibility.checkResumable(relu, tanh.immutableSettings()))
        .hasMessageStartingWith(
            "algorithm.network.activation is relu, but the run began with tanh");
  }

  @Test
  void orthogonalInitHasStableBaselines3GainsAndZeroBiases() {
    PolicyFile policy =
        exportInitialPolicy(
            "ppo",
            InputFixtures.CAMERA_OBSERVATION,
            "algorithm.network.encoder={channels: [3], features: 4}",
            "algorithm.network.orthogonal_init=true");

    assertOrthogonalLayer(policy, "obs/camera.conv0", Math.sqrt(2));
    assertOrthogonalLayer(policy, "obs/camera.dense", Math.sqrt(2));
    assertOrthogonalLayer(policy, "dense0", Math.sqrt(2));
    assertOrthogonalLayer(policy, "dense1", Math.sqrt(2));
    assertOrthogonalLayer(policy, "dense2", 0.01);
  }

  /** Compares the Gram matrix of the weight's rows, or of its columns if they are fewer. */
  private static void assertOrthogonalLayer(PolicyFile policy, String layer, double gain) {
    assertThat(policy.tensors()).containsKey(layer + ".weight");
    assertThat(policy.tensors().get(layer + ".bias").values()).containsOnly(0);
    Tensor weight = policy.tensors().get(layer + ".weight");
    int rowCount = weight.shape().getFirst();
    int columnCount = weight.values().length / rowCount;
    int vectorStride = rowCount <= columnCount ? columnCount : 1;
    int elementStride = rowCount <= columnCount ? 1 : columnCount;
    for (int first = 0; first < Math.min(rowCount, columnCount); first++) {
      for (int second = 0; second <= first; second++) {
        double product = 0;
        for (int i = 0; i < Math.max(rowCount, columnCount); i++) {
          product +=
              weight.values()[first * vectorStride + i * elementStride]
                  * weight.values()[second * vectorStride + i * elementStride];
        }
        assertThat(product / (gain * gain))
            .as(layer)
            .isCloseTo(first == second ? 1 : 0, within(1e-5));
      }
    }
  }
}
