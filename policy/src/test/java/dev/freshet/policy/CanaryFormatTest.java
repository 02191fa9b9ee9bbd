package dev.freshet.policy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.Canary;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class CanaryFormatTest {
  private static final Tensor WEIGHT = new Tensor(List.of(1, 1), new float[] {1});

  /** Creates a policy whose output for a zero observation is {@code version}. */
  private static PolicyFile createPolicy(int version, Tensor weight) {
    return new PolicyFile(
        new PolicyFile.Description(
            version,
            new Spaces(new Space.Array(List.of(1)), new Space.Discrete(1)),
            List.of(new Layer.Dense("a", 1, false)),
            new ActionSelector.EpsilonGreedy(1.0 / version)),
        Map.of("a.weight", weight, "a.bias", Tensor.ofVector(new float[] {version})));
  }

  private static byte[] encodeRecord(Tensor weight) {
    return createPolicy(2, weight)
        .withCanary(new Canary(Canary.MAX_TRIAL_ID, 0.1, createPolicy(5, weight)))
        .encode();
  }

  @Test
  void preservesBytesOfBothVersions() {
    PolicyFile decoded = PolicyFile.decode(encodeRecord(WEIGHT));

    assertThat(Trial.findIn(decoded)).contains(new Trial(Canary.MAX_TRIAL_ID, 0.1));
    assertThat(decoded.encode()).isEqualTo(encodeRecord(WEIGHT));
    assertThat(decoded.withoutCanary().encode()).isEqualTo(createPolicy(2, WEIGHT).encode());
    assertThat(decoded.requireCandidate().encode()).isEqualTo(createPolicy(5, WEIGHT).encode());
  }

  @Test
  void resolvesModuleValuesOfBothVersions() {
    byte[] completed =
        PolicyFile.completeEncoded(
            encodeRecord(Tensor.MODULE_VALUE), file -> file.resolveModuleValues(_ -> WEIGHT));

    assertThat(completed).isEqualTo(encodeRecord(WEIGHT));
  }

  @Test
  void loadsStableVersionFromDisk(@TempDir Path directory) throws IOException {
    Path file = Files.write(directory.resolve("policy.safetensors"), encodeRecord(WEIGHT));

    assertThat(Policy.readFile(file).canary()).isEmpty();
    assertThat(Policy.load(file).outputs(new float[1])).containsExactly(2);
  }

  @Test
  void rejectsInvalidTrialAndIncompatibleCandidate() {
    PolicyFile stable = createPolicy(2, WEIGHT);
    Canary incompatible = new Canary(1, 0.1, createPolicy(5, Tensor.ofVector(new float[2])));

    assertThatThrownBy(() -> new Canary(1 << 23, 0.1, stable)).hasMessageContaining("trialId");
    assertThatThrownBy(() -> new Canary(1, Double.NaN, stable)).hasMessageContaining("traffic");
    assertThatThrownBy(() -> stable.withCanary(incompatible).requireCandidate())
        .hasMessageContaining("candidate version 5");
  }
}
