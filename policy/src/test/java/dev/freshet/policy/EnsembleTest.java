package dev.freshet.policy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class EnsembleTest {
  /**
   * Creates a policy that predicts the actions x, 2x and 3x for observation x, with bounds [-10,
   * 10].
   */
  private static Policy createRampPolicy(double decay) {
    return createPolicy(
        new Space.Box(List.of(-10f), List.of(10f)),
        List.of(),
        new ActionSelector.Scaled(new Ensemble.Settings(3, decay)),
        0.1f,
        0.2f,
        0.3f);
  }

  private static Policy createPolicy(
      Space action, List<Layer> last, ActionSelector rule, float... weights) {
    List<Layer> layers =
        Stream.concat(Stream.of(new Layer.Dense("a", weights.length, false)), last.stream())
            .toList();
    PolicyFile file =
        new PolicyFile(
            new PolicyFile.Description(
                0, new Spaces(new Space.Array(List.of(1)), action), layers, rule),
            Map.of(
                "a.weight",
                new Tensor(List.of(weights.length, 1), weights),
                "a.bias",
                Tensor.ofVector(new float[weights.length])));
    return new Policy(PolicyFile.decode(file.encode()));
  }

  private static float selectAction(Ensemble ensemble, Policy policy, float x) {
    return ensemble.act(policy, new float[] {x}).values()[0];
  }

  @Test
  void returnsWeightedMeanOfPredictionsForStep() {
    Policy policy = createRampPolicy(Math.log(2));
    Ensemble ensemble = new Ensemble();

    assertThat(selectAction(ensemble, policy, 1)).isCloseTo(1, within(1e-5f));
    assertThat(selectAction(ensemble, policy, 0)).isCloseTo((0 + 2 / 2f) / 1.5f, within(1e-5f));
    assertThat(selectAction(ensemble, policy, 2))
        .isCloseTo((2 + 0 + 3 / 4f) / 1.75f, within(1e-5f));
    assertThat(selectAction(ensemble, policy, 0))
        .isCloseTo((0 + 4 / 2f + 0) / 1.75f, within(1e-5f));
  }

  @Test
  void negativeDecayWeightsOlderPredictionsMoreAndResetClearsThem() {
    Policy policy = createRampPolicy(-Math.log(2));
    Ensemble ensemble = new Ensemble();
    selectAction(ensemble, policy, 1);

    assertThat(selectAction(ensemble, policy, 0)).isCloseTo(2 * 2 / 3f, within(1e-5f));
    ensemble.reset();
    assertThat(selectAction(ensemble, policy, 3)).isCloseTo(3, within(1e-5f));
  }

  @Test
  void samplesCategoricalActionsWithReportedProbability() {
    Policy policy =
        createPolicy(
            new Space.Discrete(2),
            List.of(new Layer.Softmax(2)),
            new ActionSelector.Categorical(new Ensemble.Settings(2, 0)),
            (float) Math.log(3),
            0,
            0,
            9);
    RandomGenerator random = new SplittableRandom(0);
    List<Action> second =
        Stream.generate(() -> policy.explore(new float[] {1}, random))
            .limit(10_000)
            .filter(action -> action.index() == 1)
            .toList();

    assertThat(second.size()).isCloseTo(2500, within(150));
    assertThat(second.get(0).logProb()).isCloseTo((float) Math.log(0.25), within(1e-5f));
    assertThat(policy.act(new float[] {1}).index()).isZero();
  }
}
