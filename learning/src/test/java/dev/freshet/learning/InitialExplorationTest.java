package dev.freshet.learning;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.policy.Policy;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.PolicyFile;
import java.util.Arrays;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class InitialExplorationTest {
  @ParameterizedTest
  @CsvSource({
    "demonstrations=[], seed=0, true, 0",
    "demonstrations=[expert.avro], seed=0, false, -2",
    "demonstrations=[expert.avro], algorithm.log_std_init=none, true, 0",
    "demonstrations=[], algorithm.log_std_init=-4, false, -4"
  })
  void sacStartsWithNarrowGaussianGivenDemonstrations(
      String demonstrations, String setting, boolean isUniform, float logStd) {
    try (Learner learner =
        new Learner(InputFixtures.createConfig("sac", demonstrations, setting))) {
      PolicyFile file = learner.exportPolicy();

      assertThat(file.description().rule())
          .isEqualTo(new ActionSelector.SquashedGaussian(isUniform));
      float[] outputs = new Policy(file).outputs(new float[3]);
      assertThat(Arrays.copyOf(outputs, 4))
          .containsExactly(new float[] {0, 0, logStd, logStd}, within(0.6f));
    }
  }
}
