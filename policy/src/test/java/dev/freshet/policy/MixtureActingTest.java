package dev.freshet.policy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.policy.action.MixtureSelector;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class MixtureActingTest {
  private static final float MODE = (float) Math.tanh(1);

  /**
   * Has chunks of two steps at {@code MODE} and at {@code -MODE}; see {@link #createObservation}.
   */
  private final Policy policy =
      PolicyFixtures.createLinearPolicy(
          new Spaces(new Space.Array(List.of(2)), new Space.Box(List.of(-1f), List.of(1f))),
          new MixtureSelector(2, 2),
          Optional.empty(),
          new float[] {1, 0, 1, 0, -1, 0, -1, 0, 0, 1, 0, 0});

  /** The positive mode has {@code logit}, and the negative mode has a logit of 0. */
  private static float[] createObservation(float logit) {
    return new float[] {1, logit};
  }

  @Test
  void keepsModeUntilItIsImprobableOrEpisodeEnds() {
    Ensemble ensemble = new Ensemble();

    assertThat(ensemble.act(policy, createObservation(1)).values()).containsExactly(MODE);
    assertThat(ensemble.act(policy, createObservation(-2.9f)).values()).containsExactly(MODE);
    assertThat(ensemble.act(policy, createObservation(-3.1f)).values()).containsExactly(-MODE);
    assertThat(ensemble.act(policy, createObservation(1)).values()).containsExactly(-MODE);
    ensemble.reset();
    assertThat(ensemble.act(policy, createObservation(1)).values()).containsExactly(MODE);
  }

  @Test
  void samplesComponentsByTheirProbabilities() {
    RandomGenerator random = new SplittableRandom(0);

    long positiveCount =
        IntStream.range(0, 4000)
            .filter(_ -> policy.explore(createObservation(1), random).values()[0] == MODE)
            .count();

    assertThat(positiveCount / 4000.0).isCloseTo(1 / (1 + Math.exp(-1)), within(0.02));
  }

  @Test
  void rejectsInvalidComponentCount() {
    assertThatThrownBy(() -> new MixtureSelector(0, 2))
        .isInstanceOf(InputException.class)
        .hasMessageContaining("components=0");
  }
}
