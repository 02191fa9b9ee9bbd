package dev.freshet.learning.algorithms;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Action 0 has a rare, large reward and the higher mean. Action 1 always has a reward of 1. */
class MeanEstimationTest {
  private static final int UPDATE_COUNT = 600;
  private static final String R2D2 = "algorithm.name=r2d2 algorithm.network.memory=none";

  private static float[] learnValues(String overrides, double jackpot, int jackpotInterval) {
    List<ChunkBuilder.Step> steps = new ArrayList<>();
    for (int i = 0; i < 1000; i++) {
      steps.add(TabularTraining.createStep(0, 0, i % jackpotInterval == 0 ? jackpot : 0, true));
      steps.add(TabularTraining.createStep(0, 1, 1, true));
    }
    LearnerConfig config = TabularTraining.createConfig(overrides, UPDATE_COUNT);
    return TabularTraining.computeOutputs(
        TabularTraining.trainPolicy(config, steps, 1, UPDATE_COUNT), 0);
  }

  @ParameterizedTest
  @CsvSource({
    "algorithm.name=dqn, 100, 10, 10",
    "algorithm.name=dqn, 1000, 200, 5",
    "algorithm.name=dqn replay.selector=prioritized, 1000, 200, 5",
    "algorithm.name=bandit replay.selector=prioritized, 100, 10, 10",
    // The network outputs the rescaled value, sqrt(5 + 1) - 1.
    R2D2 + ", 1000, 200, 1.45"
  })
  void learnsMeanRewardByDefault(
      String overrides, double jackpot, int jackpotInterval, float expectedOutput) {
    float[] values = learnValues(overrides, jackpot, jackpotInterval);

    assertThat(values[0]).isCloseTo(expectedOutput, withinPercentage(15)).isGreaterThan(values[1]);
  }

  @ParameterizedTest
  @CsvSource({
    "algorithm.name=dqn algorithm.loss=huber",
    R2D2 + " algorithm.loss=rescaled_mse replay.selector=uniform"
  })
  void robustLossPrefersSureReward(String overrides) {
    float[] values = learnValues(overrides, 1000, 200);

    assertThat(values[0]).isLessThan(values[1]);
  }
}
