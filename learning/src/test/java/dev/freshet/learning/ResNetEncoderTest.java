package dev.freshet.learning;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.learning.compute.ScriptRunner;
import dev.freshet.learning.compute.torch.TorchScriptFile;
import dev.freshet.policy.Policy;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** python/tests/test_resnet.py compares the generated modules' outputs with PyTorch's layers. */
class ResNetEncoderTest {
  private static final String MODULE = "algorithm.network.module.";
  private static final String STEM_KERNEL = "backbone.embedder_0_weight";

  @TempDir static Path directory;
  private static Path weightsFile;

  @BeforeAll
  static void writeResNet10Weights() throws IOException {
    Map<String, Tensor> weights = new HashMap<>();
    addLayer(weights, "embedder.0", "embedder.1", 3, 64, 7);
    for (int stage = 0; stage < 4; stage++) {
      String prefix = "encoder.stages." + stage + ".";
      int outputs = 64 << stage;
      int inputs = Math.max(64, outputs / 2);
      addLayer(weights, prefix + "conv1", prefix + "norm1", inputs, outputs, 3);
      addLayer(weights, prefix + "conv2", prefix + "norm2", outputs, outputs, 3);
      addLayer(weights, prefix + "shortcut.0", prefix + "shortcut.1", inputs, outputs, 1);
    }
    // A policy file is a safetensors file.
    PolicyFile template =
        Policy.readFile(InputFixtures.GOLDEN_DIRECTORY.resolve("script.safetensors"));
    weightsFile = directory.resolve("resnet10.safetensors");
    Files.write(weightsFile, new PolicyFile(template.description(), weights).encode());
  }

  private static void addLayer(
      Map<String, Tensor> weights,
      String convolution,
      String norm,
      int inputs,
      int outputs,
      int kernel) {
    Random random = new Random(weights.size());
    weights.put(
        convolution + ".weight", createTensor(random, List.of(outputs, inputs, kernel, kernel)));
    weights.put(norm + ".weight", createTensor(random, List.of(outputs)));
    weights.put(norm + ".bias", createTensor(random, List.of(outputs)));
  }

  private static Tensor createTensor(Random random, List<Integer> shape) {
    float[] values = new float[shape.stream().reduce(1, (a, b) -> a * b)];
    for (int i = 0; i < values.length; i++) {
      values[i] = random.nextFloat() - 0.5f;
    }
    return new Tensor(shape, values);
  }

  private static LearnerConfig createConfig(String... overrides) {
    return InputFixtures.createConfig(
        "bc",
        Stream.concat(
                Stream.of(
                    InputFixtures.CAMERA_OBSERVATION,
                    MODULE + "name=resnet10",
                    MODULE + "file=" + weightsFile),
                Stream.of(overrides))
            .toArray(String[]::new));
  }

  /** Checkpoints and policy files name their module by this digest. */
  @Test
  void generatesSameModuleAsEarlierReleases() {
    assertThat(createConfig().getTorchScriptFile().orElseThrow().sha256())
        .isEqualTo("8183643b32d49396ebcb1fc98db87342a314b807ae616079aefef641b22d3b46");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void trainsBackboneUnlessFrozen(boolean frozen) {
    LearnerConfig config = frozen ? createConfig() : createConfig(MODULE + "frozen=[]");
    try (Learner learner = new Learner(config);
        ScriptRunner runner = new ScriptRunner(config.getTorchScriptFile().orElseThrow())) {
      Map<String, Tensor> initial = learner.exportPolicy().tensors();
      InputFixtures.random(config, 1, 20).forEach(learner::processInput);
      InputFixtures.runPendingUpdates(learner);
      PolicyFile trained = learner.exportPolicy();
      PolicyFile published = PolicyFile.decode(learner.encodeServingPolicy());
      float[] observation = new float[config.general().spaces().observation().width()];

      assertThat(trained.tensors().get("head0.weight").values())
          .isNotEqualTo(initial.get("head0.weight").values());
      assertThat(
              Arrays.equals(
                  trained.tensors().get(STEM_KERNEL).values(), initial.get(STEM_KERNEL).values()))
          .isEqualTo(frozen);
      assertThat(published.tensors().get(STEM_KERNEL).isModuleValue()).isEqualTo(frozen);
      assertThat((long) published.encode().length)
          .isLessThanOrEqualTo(config.estimatePolicyBytes());
      assertThat(new Policy(published, runner).outputs(observation))
          .isEqualTo(new Policy(trained, runner).outputs(observation));
    }
  }

  @Test
  void storedConfigReadsGeneratedModuleInsteadOfWeights() throws IOException {
    LearnerConfig config = createConfig();
    byte[] module = config.getTorchScriptFile().map(TorchScriptFile::readVerified).orElseThrow();
    LearnerConfig stored =
        LearnerConfig.parseStored(
            config.withModuleAt(Files.write(directory.resolve("module.pt"), module)).yaml());

    assertThat(stored.getTorchScriptFile().orElseThrow().readVerified()).isEqualTo(module);
    assertThat(ConfigCompatibility.findLearningDifference(config, stored)).isEmpty();
    assertThat(LearnerConfig.parse(config.explicitYaml())).isEqualTo(config);
  }

  @Test
  void rejectsInvalidSettingsByName() throws IOException {
    Path truncated =
        Files.write(
            directory.resolve("truncated.safetensors"),
            Arrays.copyOf(Files.readAllBytes(weightsFile), 1 << 20));
    Map.of(
            MODULE + "name=resnet18",
            "does not hold the weights of resnet18: there is no tensor \"conv1.weight\"",
            MODULE + "file=" + truncated,
            "is truncated",
            MODULE + "file=" + InputFixtures.GOLDEN_DIRECTORY.resolve("eye.pt"),
            "it is not safetensors",
            "observation={shape: [3]}",
            "requires an observation with a uint8 image")
        .forEach((override, message) ->
            assertThatThrownBy(() -> createConfig(override)).hasMessageContaining(message));
  }
}
