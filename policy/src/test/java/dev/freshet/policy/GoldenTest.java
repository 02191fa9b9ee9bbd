package dev.freshet.policy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.policy.layers.Layer;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

/**
 * Checks outputs and one episode's actions against golden files from the learner. The Python client
 * is tested against the same files.
 */
class GoldenTest {
  private static final Path GOLDEN_DIRECTORY = Path.of("src/test/resources/golden");
  private static final List<String> NAMES =
      List.of(
          "dqn",
          "sac",
          "bc-discrete",
          "bc-bounded",
          "parts",
          "ppo-factored",
          "bc-factored",
          "bc-mixture",
          "r2d2",
          "alphazero",
          "ppo-tanh");

  record Row(float[] obs, float[] outputs, float[] action) {}

  @ParameterizedTest
  @FieldSource("NAMES")
  void reproducesGoldenOutputsAndActions(String name) throws IOException {
    Policy policy = Policy.load(GOLDEN_DIRECTORY.resolve(name + ".safetensors"));
    Ensemble ensemble = new Ensemble();
    assertThat(
            new ObjectMapper()
                .readValue(GOLDEN_DIRECTORY.resolve(name + ".json").toFile(), Row[].class))
        .isNotEmpty()
        .allSatisfy(row -> {
          assertThat(policy.outputs(row.obs())).containsExactly(row.outputs(), within(1e-5f));
          assertThat(ensemble.act(policy, row.obs()).values())
              .containsExactly(row.action(), within(1e-5f));
        });
  }

  @Test
  void goldenFilesCoverEveryLayerAndSelectorType() {
    List<PolicyFile.Description> all =
        // The learning module tests the outputs of the TorchScript policy. RankingGoldenTest has
        // the ranking policy.
        Stream.concat(NAMES.stream(), Stream.of("script", "../ranking/policy"))
            .map(name ->
                Policy.readFile(GOLDEN_DIRECTORY.resolve(name + ".safetensors")).description())
            .toList();
    assertThat(all.stream().flatMap(policy -> listLayerTypes(policy.layers())))
        .contains(InputLayer.class.getPermittedSubclasses())
        .containsAll(
            Stream.of(Layer.class.getPermittedSubclasses()).filter(Class::isRecord).toList());
    assertThat(all.stream().<Class<?>>map(policy -> policy.rule().getClass()))
        .contains(ActionSelector.class.getPermittedSubclasses());
  }

  private static Stream<Class<?>> listLayerTypes(List<Layer> layers) {
    return layers.stream()
        .flatMap(layer ->
            Stream.concat(
                Stream.of(layer.getClass()),
                layer instanceof InputLayer.Branches all
                    ? all.branches().stream().flatMap(branch -> listLayerTypes(branch.layers()))
                    : Stream.empty()));
  }
}
