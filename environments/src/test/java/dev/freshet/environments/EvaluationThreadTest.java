package dev.freshet.environments;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.policy.Policy;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Config;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class EvaluationThreadTest {
  private static final Spaces SPACES =
      new Spaces(new Space.Array(List.of(2)), new Space.Discrete(2));

  /** Never ends, and pays 1 for each step. */
  private record EndlessEnvironment(float first, float later) implements Environment {
    @Override
    public Spaces spaces() {
      return SPACES;
    }

    @Override
    public float[] reset(RandomGenerator random) {
      return new float[] {first, 0};
    }

    @Override
    public Step step(float[] action) {
      return new Step(new float[] {later, 0}, 1, false, false);
    }
  }

  @ParameterizedTest
  @CsvSource({"0, 0, 25", "NaN, 0, NaN", "0, Infinity, NaN"})
  void truncatesEpisodeAndDiscardsInvalidObservation(
      float first, float later, Double expectedReturn) {
    Policy policy =
        new Policy(
            new PolicyFile(
                new PolicyFile.Description(
                    0, SPACES, List.of(), new ActionSelector.EpsilonGreedy(1)),
                Map.of()));
    try (EvaluationThread thread =
        new EvaluationThread(
            new Config.Env("endless", "{}"),
            () -> new EndlessEnvironment(first, later),
            25,
            () -> {})) {
      assertThat(thread.runEpisode(policy, new SplittableRandom(0)))
          .isEqualTo(new EvaluationThread.Episode(expectedReturn, false));
    }
  }
}
