package dev.freshet.runtime.monitor;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.freshet.client.FailureException;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.recordings.playback.RewardRange;
import dev.freshet.schemas.wire.Progress;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DivergenceGuardTest {
  /** Returns lie in [-10, 30], so the final tolerance is 11. */
  @ParameterizedTest
  @CsvSource({
    "dqn, 1000, 40, false, false",
    "dqn, 1000, 42, false, true",
    "dqn, 1000, -20, false, false",
    "dqn, 1000, -22, false, true",
    "dqn, 1000, 1200, true, true",
    "dqn, 999, 1200, false, false",
    "iql, 1000, 1200, false, false"
  })
  void failsOutsideRangeOfReturns(
      String algorithm, long updates, float value, boolean failsEarly, boolean failsAtEnd) {
    LearnerConfig config =
        LearnerConfig.parse(
            "{policy: p, observation: {shape: [1]}, action: {discrete: 2}, algorithm: {gamma: 0.9}}",
            "algorithm.name=" + algorithm);
    DivergenceGuard guard = new DivergenceGuard(config.algorithm(), new RewardRange(-1, 3));
    Progress progress = new Progress();
    progress.setUpdates(updates);
    progress.setMetrics(Map.of("q_value", value));

    assertThat(
            catchThrowable(() -> guard.checkIntermediateValues(progress))
                instanceof FailureException)
        .isEqualTo(failsEarly);
    assertThat(catchThrowable(() -> guard.checkFinalValues(progress)) instanceof FailureException)
        .isEqualTo(failsAtEnd);
  }
}
