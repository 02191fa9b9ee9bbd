package dev.freshet.learning;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.policy.Policy;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.schemas.state.Snapshot;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FrozenModuleTest {
  private static final String MODULE = "algorithm.network.module.";
  private static final String KERNEL = "backbone.0.weight";
  private static final String KERNEL_SECTION = "parameters/encoder/" + KERNEL;

  private static LearnerConfig createConfig(String file, String frozen, String... overrides) {
    return InputFixtures.createConfig(
        "dqn",
        Stream.concat(
                Stream.of(
                    InputFixtures.CAMERA_OBSERVATION,
                    InputFixtures.TORCHSCRIPT_MODULE,
                    MODULE + "file=" + InputFixtures.GOLDEN_DIRECTORY.resolve(file),
                    MODULE + "frozen=" + frozen,
                    "algorithm.random_shift=0"),
                Stream.of(overrides))
            .toArray(String[]::new));
  }

  private static PolicyFile trainPolicy(LearnerConfig config) {
    try (Learner learner = InputFixtures.trained(config, InputFixtures.random(config, 1, 40))) {
      assertThat(learner.getVersion()).isPositive();
      return learner.exportPolicy();
    }
  }

  private static PolicyFile withReplacedKernel(PolicyFile policy) {
    Tensor kernel = policy.tensors().get(KERNEL);
    float[] values = new float[kernel.values().length];
    Arrays.fill(values, 0.25f);
    Map<String, Tensor> tensors = new HashMap<>(policy.tensors());
    tensors.put(KERNEL, new Tensor(kernel.shape(), values));
    return new PolicyFile(policy.description(), tensors);
  }

  private static float[] computeOutputs(PolicyFile file) {
    float[] observation = new float[file.description().spaces().observation().width()];
    Arrays.fill(observation, 100);
    return new Policy(file, InputFixtures.SCRIPT_RUNNER).outputs(observation);
  }

  @Test
  void omitsFileValuesFromPublicationsAndCheckpoints() {
    LearnerConfig config = createConfig("eye.pt", "[backbone]");
    try (Learner learner = new Learner(config)) {
      PolicyFile published = PolicyFile.decode(learner.encodeServingPolicy());
      PolicyFile complete = learner.exportPolicy();
      float[] expected = computeOutputs(complete);

      assertThat(published.tensors().get(KERNEL).values()).isEmpty();
      assertThat(complete.isSelfContained()).isTrue();
      assertThat(learner.completePolicy(published.encode())).isEqualTo(complete.encode());
      assertThat(config.getTorchScriptFile().orElseThrow().completePolicy(published).encode())
          .isEqualTo(complete.encode());
      assertThat(learner.snapshotState().sections().keySet())
          .noneMatch(name -> name.contains("backbone"))
          .contains("parameters/encoder_target/neck.weight");
      // The runner shares one module between these policies.
      assertThat(computeOutputs(withReplacedKernel(complete))).isNotEqualTo(expected);
      assertThat(computeOutputs(published)).isEqualTo(expected);
    }
  }

  @Test
  void publishesAndRestoresValuesThatInitialPolicyReplaced() {
    LearnerConfig config = createConfig("eye.pt", "[backbone]");
    try (Learner learner = new Learner(config);
        Learner restored = new Learner(config)) {
      learner.initializeFrom(new InitialPolicy(withReplacedKernel(learner.exportPolicy())));
      Snapshot snapshot = learner.snapshotState();
      restored.restoreState(snapshot);
      PolicyFile published = PolicyFile.decode(restored.encodeServingPolicy());

      assertThat(published.tensors().get(KERNEL).values()).containsOnly(0.25f);
      assertThat(published.tensors().get("backbone.0.bias").isModuleValue()).isTrue();
      assertThat(learner.snapshotState().getSection(KERNEL_SECTION))
          .isSameAs(snapshot.getSection(KERNEL_SECTION));
    }
  }

  @Test
  void storedRunKeepsPublishingFrozenParameters() {
    String yaml =
        createConfig("eye.pt", "[backbone]")
            .yaml()
            .replaceAll("(?m)^ *(publish_frozen|cache_mib|trained_bytes):.*\n", "");
    try (Learner learner = new Learner(LearnerConfig.parseStored(yaml))) {
      assertThat(learner.encodeServingPolicy()).isEqualTo(learner.exportPolicy().encode());
    }
  }

  @Test
  void estimatesCountTrainedParametersAndCache() {
    LearnerConfig config = createConfig("eye.pt", "[backbone]");
    long allFrozenBytes = createConfig("eye.pt", "[backbone, neck]").estimatePolicyBytes();
    LearnerConfig augmented = createConfig("eye.pt", "[backbone]", "algorithm.random_shift=1");

    assertThat(config.estimatePolicyBytes() - allFrozenBytes).isEqualTo((50 * 5 + 5) * Float.BYTES);
    assertThat(HeapEstimator.estimateBytes(config) - HeapEstimator.estimateBytes(augmented))
        .isEqualTo(256 << 20);
  }

  /** With {@code [neck]}, the image stage is trained, so its features must not be cached. */
  @ParameterizedTest
  @ValueSource(strings = {"[backbone]", "[backbone, neck]", "[neck]"})
  void cacheChangesOnlyRounding(String frozen) {
    PolicyFile cached = trainPolicy(createConfig("two-stage.pt", frozen));

    trainPolicy(createConfig("two-stage.pt", frozen, MODULE + "cache_mib=0"))
        .tensors()
        .forEach((name, expected) ->
            assertThat(cached.tensors().get(name).values())
                .as(name)
                .containsExactly(expected.values(), within(1e-4f)));
    try (Learner untrained = new Learner(createConfig("two-stage.pt", frozen))) {
      assertThat(
              Arrays.equals(
                  cached.tensors().get(KERNEL).values(),
                  untrained.exportPolicy().tensors().get(KERNEL).values()))
          .isEqualTo(frozen.contains("backbone"));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"[backbone]", "[backbone, neck]"})
  void restoreWithColdCacheIsDeterministic(String frozen) {
    LearnerConfig config = createConfig("two-stage.pt", frozen);
    List<LearnerInput> inputs = InputFixtures.random(config, 1, 200);
    List<LearnerInput> laterInputs = inputs.subList(inputs.size() / 2, inputs.size());
    try (Learner warm = InputFixtures.trained(config, inputs.subList(0, inputs.size() / 2));
        Learner cold = new Learner(config)) {
      cold.restoreState(InputFixtures.materializeSnapshot(warm));
      long restoredVersion = cold.getVersion();
      laterInputs.forEach(warm::processInput);
      laterInputs.forEach(cold::processInput);

      assertThat(restoredVersion).isPositive().isLessThan(cold.getVersion());
      assertThat(InputFixtures.getStateBytes(cold))
          .containsAllEntriesOf(InputFixtures.getStateBytes(warm));
    }
  }
}
