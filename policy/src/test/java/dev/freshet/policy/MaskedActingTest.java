package dev.freshet.policy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.action.MaskedCategorical;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class MaskedActingTest {
  private static final float[] OBSERVATION = {1};
  private static final ActionSelector CATEGORICAL =
      new ActionSelector.Categorical(Ensemble.Settings.SINGLE);

  private static Policy createPolicy(ActionSelector selector, float... outputs) {
    Spaces spaces = new Spaces(new Space.Array(List.of(1)), new Space.Discrete(4));
    return PolicyFixtures.createLinearPolicy(spaces, selector, Optional.empty(), outputs);
  }

  static Stream<Arguments> selectors() {
    return Stream.of(
        Arguments.of(new ActionSelector.EpsilonGreedy(0.4), new double[] {0, 0.2, 0, 0.8}),
        // At the median rank, epsilon is 0.5 to the power 2.
        Arguments.of(new ActionSelector.EpsilonLadder(0.5, 2), new double[] {0, 0.125, 0, 0.875}),
        Arguments.of(CATEGORICAL, new double[] {0, 0.25, 0, 0.75}));
  }

  @ParameterizedTest
  @MethodSource("selectors")
  void selectsAmongAllowedActionsWithMaskedLogProbability(
      ActionSelector selector, double[] expected) {
    Policy policy = createPolicy(selector, 0.5f, 0.1f, 0.1f, 0.3f);
    int[] allowed = {3, 1, 3};
    assertThat(policy.act(OBSERVATION).index()).isZero();
    assertThat(policy.act(OBSERVATION, allowed).index()).isEqualTo(3);

    RandomGenerator random = new SplittableRandom(0);
    double[] frequencies = new double[4];
    for (int i = 0; i < 4000; i++) {
      Action action = policy.explore(OBSERVATION, random, allowed);
      assertThat(Math.exp(action.logProb())).isCloseTo(expected[action.index()], within(1e-6));
      frequencies[action.index()] += 1 / 4000.0;
    }
    assertThat(frequencies).containsExactly(expected, within(0.03));
  }

  @Test
  void selectsAllowedActionWhenAllAllowedProbabilitiesAreZero() {
    Action action =
        createPolicy(CATEGORICAL, 1, 0, 0, 0)
            .explore(OBSERVATION, new SplittableRandom(0), new int[] {3, 2});
    assertThat(action.index()).isEqualTo(2);
    assertThat(action.logProb()).isZero();
  }

  @Test
  void rejectsEmptyOrOutOfRangeMask() {
    Policy policy = createPolicy(CATEGORICAL, 1, 0, 0, 0);
    assertThatThrownBy(() -> policy.act(OBSERVATION, new int[0]))
        .isInstanceOf(InputException.class);
    assertThatThrownBy(() -> policy.act(OBSERVATION, new int[] {4}))
        .hasMessageContaining("allowed action 4");
  }

  @Test
  void maskedCategoricalSpreadsEpsilonOverAllowedActions() {
    PolicyMetadata policy =
        new PolicyMetadata(
            0,
            new Spaces(new Space.Array(List.of(1)), new Space.Discrete(4)),
            new ActionSelector.EpsilonGreedy(0.3),
            0);
    float[] outputs = {9, 1, 5, 2};
    assertThat(MaskedCategorical.computeProbabilities(policy, outputs, new int[] {1, 2, 3}, true))
        .containsExactly(new float[] {0.1f, 0.8f, 0.1f}, within(1e-6f));
    assertThat(MaskedCategorical.computeProbabilities(policy, outputs, new int[] {1, 3}, false))
        .containsExactly(0, 1);
  }
}
