package dev.freshet.policy;

import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.Spaces;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Builds policies whose outputs are a linear function of the encoded observation. */
final class PolicyFixtures {
  private PolicyFixtures() {}

  /** Passes the file through its encoding. {@code weights} has one row per output. */
  static Policy createLinearPolicy(
      Spaces spaces, ActionSelector selector, Optional<String> envSpaces, float... weights) {
    int inputCount = spaces.observation().width();
    int outputCount = weights.length / inputCount;
    PolicyFile file =
        new PolicyFile(
            new PolicyFile.Description(
                0, spaces, List.of(new Layer.Dense("a", outputCount, false)), selector),
            Map.of(
                "a.weight",
                new Tensor(List.of(outputCount, inputCount), weights),
                "a.bias",
                Tensor.ofVector(new float[outputCount])),
            envSpaces);
    return new Policy(PolicyFile.decode(file.encode()));
  }
}
