package dev.freshet.policy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.policy.action.ActionSelector;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class EnvSpacesTest {
  private static final Spaces DISCRETE_SPACES =
      new Spaces(new Space.Discrete(3), new Space.Discrete(3));
  private static final String OFFSET_JSON =
      """
      {"observation": {"type": "discrete", "n": 3, "start": 5},
       "action": {"type": "discrete", "n": 3, "start": -1}}\
      """;

  /** Selects index 0 for observation index 0, and index 2 otherwise. */
  private static Policy createPolicy(Optional<String> envSpaces) {
    return PolicyFixtures.createLinearPolicy(
        DISCRETE_SPACES, new ActionSelector.EpsilonGreedy(0), envSpaces, 0, 1, 2);
  }

  @Test
  void shiftsEachElementOfMultiDiscreteAction() {
    Spaces spaces = new Spaces(new Space.Array(List.of(1)), new Space.MultiDiscrete(List.of(3, 2)));
    String json =
        """
        {"observation": {"type": "box"},
         "action": {"type": "multi_discrete", "nvec": [3, 2], "start": [-1, 5], "dtype": "int64"}}
        """;

    Action action = EnvSpaces.parse(json, spaces).decodeAction(new Action(new float[] {2, 1}, 0));

    assertThat(action.values()).containsExactly(1, 6);
  }

  @Test
  void takesAndReturnsValuesFromDiscreteStart() {
    Policy policy = createPolicy(Optional.of(OFFSET_JSON));
    assertThat(policy.act(new float[] {5}).index()).isEqualTo(-1);
    assertThat(policy.act(new float[] {7}).index()).isEqualTo(1);
    assertThat(policy.act(new float[] {7}, new int[] {-1, 0}).index()).isZero();
    assertThat(policy.outputs(new float[] {6})).containsExactly(0, 1, 2);
    assertThatThrownBy(() -> policy.act(new float[] {2}))
        .hasMessage("obs is 2; expected an integer from 5 to 7");
    assertThat(Ensemble.forEncodedValues(0.5).act(policy, new float[] {2}).index()).isEqualTo(2);
  }

  @Test
  void usesIndicesWithoutDescription() {
    Policy policy = createPolicy(Optional.empty());
    assertThat(policy.act(new float[] {2}).index()).isEqualTo(2);
    assertThatThrownBy(() -> policy.act(new float[] {5}))
        .hasMessage("obs is 5; expected an integer from 0 to 2");
  }

  @Test
  void convertsLeavesOfDictAndTupleInSortedOrder() {
    Spaces spaces =
        new Spaces(
            new Space.Parts(
                Map.of("z", new Space.Array(List.of(5)), "a", new Space.Array(List.of(2)))),
            new Space.Parts(
                Map.of("0", new Space.Box(List.of(-1f), List.of(1f)), "1", new Space.Discrete(2))));
    EnvSpaces envSpaces =
        EnvSpaces.parse(
            """
            {"observation": {"type": "dict", "keys": ["z", "a"], "spaces": [
               {"type": "multi_discrete", "shape": [2], "nvec": [3, 2], "start": [1, 0]},
               {"type": "box", "shape": [2], "dtype": "float32"}]},
             "action": {"type": "tuple", "spaces": [
               {"type": "box", "shape": [1], "dtype": "float32"},
               {"type": "discrete", "n": 2, "start": 10}]}}\
            """,
            spaces);
    assertThat(envSpaces.encodeObservation(new float[] {0.5f, 7, 3, 0}))
        .containsExactly(0.5f, 7, 0, 0, 1, 1, 0);
    assertThat(envSpaces.decodeAction(new Action(new float[] {0.25f, 1}, 0)).values())
        .containsExactly(0.25f, 11);
    assertThatThrownBy(() -> envSpaces.encodeObservation(new float[] {0, 0, 0, 0}))
        .hasMessage("obs/z[0] is 0; expected an integer from 1 to 3");
  }

  @Test
  void rejectsDescriptionOfOtherSpaces() {
    assertThatThrownBy(() -> createPolicy(Optional.of(OFFSET_JSON.replace("3", "4"))))
        .hasMessageStartingWith("env_spaces does not describe obs");
  }
}
