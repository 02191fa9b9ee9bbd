package dev.freshet.policy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PolicyTest {
  private static final Space BOUNDS = new Space.Box(List.of(1f), List.of(5f));
  private static final float[] OBSERVATION = {1, 2};
  private final RandomGenerator random = new SplittableRandom(0);

  /** Creates a policy whose outputs for {@link #OBSERVATION} are 0.5 and -1. */
  private static PolicyFile createPolicyFile(Space action, ActionSelector rule) {
    return new PolicyFile(
        new PolicyFile.Description(
            7,
            new Spaces(new Space.Array(List.of(2)), action),
            List.of(new Layer.Dense("a", 2, true), new Layer.Dense("b", 2, false)),
            rule),
        Map.of(
            "a.weight",
            new Tensor(List.of(2, 2), new float[] {1, 1, 1, -1}),
            "a.bias",
            Tensor.ofVector(new float[] {-1, 0}),
            "b.weight",
            new Tensor(List.of(2, 2), new float[] {1, 9, -1, 9}),
            "b.bias",
            Tensor.ofVector(new float[] {-1.5f, 1})));
  }

  @Test
  void encodesToGoldenBytes() throws IOException {
    byte[] golden = getClass().getResourceAsStream("/policy-v1.safetensors").readAllBytes();
    assertThat(createPolicyFile(BOUNDS, new ActionSelector.SquashedGaussian(false)).encode())
        .isEqualTo(golden);
    Policy policy = new Policy(PolicyFile.decode(golden));
    assertThat(policy.version()).isEqualTo(7);
    assertThat(policy.outputs(OBSERVATION)).containsExactly(0.5f, -1);
    assertThat(policy.act(OBSERVATION).values()[0])
        .isCloseTo(3 + 2 * (float) Math.tanh(0.5), within(1e-6f));
  }

  @Test
  void epsilonGreedySamplesWithReportedProbability() {
    Policy policy =
        new Policy(createPolicyFile(new Space.Discrete(2), new ActionSelector.EpsilonGreedy(0.4)));
    List<Action> other =
        Stream.generate(() -> policy.explore(OBSERVATION, random))
            .limit(10_000)
            .filter(a -> a.index() == 1)
            .toList();
    assertThat(other).hasSizeBetween(1850, 2150);
    assertThat(Math.exp(other.get(0).logProb())).isCloseTo(0.2, within(1e-6));
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void reportsDensityInEnvironmentUnits(boolean uniform) {
    Policy policy =
        new Policy(createPolicyFile(BOUNDS, new ActionSelector.SquashedGaussian(uniform)));
    // The mean of 1 / density over the samples inside an interval estimates its length.
    double length =
        Stream.generate(() -> policy.explore(OBSERVATION, random))
            .limit(50_000)
            .mapToDouble(a -> a.values()[0] > 3 && a.values()[0] < 4.5 ? Math.exp(-a.logProb()) : 0)
            .average()
            .orElseThrow();
    assertThat(length).isCloseTo(1.5, within(0.03));
  }

  @Test
  void rejectsNonFiniteWeights() {
    PolicyFile.Description description =
        createPolicyFile(BOUNDS, new ActionSelector.SquashedGaussian(false)).description();
    assertThatThrownBy(() ->
            new PolicyFile(description, Map.of("w", Tensor.ofVector(new float[] {Float.NaN}))))
        .hasMessage("tensor \"w\" holds NaN");
  }

  @Test
  void rejectsTruncatedFileAndReportsItsPath(@TempDir Path directory) throws IOException {
    byte[] complete = createPolicyFile(BOUNDS, new ActionSelector.SquashedGaussian(false)).encode();
    for (int length = 0; length < complete.length; length++) {
      Path path = Files.write(directory.resolve("cut"), Arrays.copyOf(complete, length));
      assertThatThrownBy(() -> Policy.load(path))
          .isInstanceOf(InputException.class)
          .hasMessageStartingWith(path + " is not a policy file");
    }
  }
}
