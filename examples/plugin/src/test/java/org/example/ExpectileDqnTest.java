package org.example;

import static java.util.Objects.requireNonNullElse;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.environments.Environments;
import dev.freshet.environments.Simulators;
import dev.freshet.learning.CrashSimulation;
import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.config.ConfigFile;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.testkit.JobHarness;
import dev.freshet.testkit.SharedClusterExtension;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@ExtendWith(SharedClusterExtension.class)
class ExpectileDqnTest {
  private static LearnerConfig createConfig(String... overrides) {
    return LearnerConfig.read(
        ConfigFile.read(Path.of("corridor.yaml"), List.of(overrides)), Environments.spaces());
  }

  @Test
  void producesIdenticalStateAfterCrashes() {
    CrashSimulation.check(
        createConfig("replay={capacity: 100, min_size: 10, samples_per_insert: 8}"));
  }

  /** The rewards are uniform on [0, 1], so their 0.9 expectile is 0.75. */
  @ParameterizedTest
  @CsvSource({"0.5, 0.5", "0.9, 0.75"})
  void learnsExpectileOfRewards(double optimism, float expectile) {
    LearnerConfig config =
        createConfig(
            "algorithm.optimism=" + optimism, "algorithm.gamma=0", "staleness.max_lag=none");
    try (Learner learner = InputFixtures.trained(config, InputFixtures.random(config, 0, 4000))) {
      assertThat(learner.progress().getMetrics().get("value")).isCloseTo(expectile, within(0.03f));
    }
  }

  @Test
  void solvesCorridorOnMiniCluster() throws Exception {
    LearnerConfig config = createConfig();
    try (JobHarness harness = new JobHarness(config);
        Simulators actors =
            new Simulators(config.general(), harness.topics, 1, 0, Long.MAX_VALUE)) {
      Progress solved =
          harness.await(
              "corridor",
              progress ->
                  actors.running() && requireNonNullElse(progress.getBestMeanReturn(), 0.0) >= 0.9);

      assertThat(solved.getMetrics().get("value")).isPositive();
      assertThat(solved.getLedger().getAdmitted()).isEqualTo(solved.getLedger().getReceived());
    }
  }
}
