package dev.freshet.learning.compute.cpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.Policy;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.layers.InputLayer;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class GemmConvolutionRunnerTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {"features: 8 | 5", "features: 8, paddings: [0, 0] | 4"})
  void matchesPlainKernels(String encoder, int featureMapSide) {
    LearnerConfig config =
        LearnerConfig.parse(
            """
            policy: p
            observation: {camera: {shape: [3, 20, 20], dtype: uint8}, state: {shape: [2]}}
            action: {discrete: 3}
            algorithm: {name: dqn, network: {hidden: [8], encoder: {channels: [5, 16], %s}}}
            """
                .formatted(encoder));
    SplittableRandom random = new SplittableRandom(0);
    float[] observation = new float[config.general().spaces().observation().width()];
    for (int i = 0; i < observation.length; i++) {
      observation[i] = random.nextInt(256);
    }
    try (Learner learner = new Learner(config)) {
      PolicyFile file = PolicyFile.decode(learner.encodeServingPolicy());
      Policy policy = new Policy(file, new GemmConvolutionRunner(InputLayer.Script.Runner.NONE));

      assertThat(policy.outputs(observation))
          .containsExactly(new Policy(file).outputs(observation), within(1e-5f));
      assertThat(file.tensors().values())
          .anyMatch(
              tensor -> tensor.shape().equals(List.of(8, 16 * featureMapSide * featureMapSide)));
    }
  }
}
