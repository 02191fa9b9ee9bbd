package dev.freshet.learning.compute;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.learning.preprocessing.RandomShiftAugmentation;
import dev.freshet.policy.Policy;
import dev.freshet.policy.format.Tensor;
import dev.freshet.schemas.ImageShape;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class EncodersTest {
  /**
   * Creates one-step episodes in which the brighter half of the image determines the best action.
   */
  private static List<LearnerInput> createBrightSideEpisodes(LearnerConfig config, int steps) {
    RandomGenerator random = new SplittableRandom(0);
    List<LearnerInput> inputs = new ArrayList<>();
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin("p", "a", "s"),
            config.general().spaces(),
            1,
            chunk ->
                inputs.add(
                    new LearnerInput.ChunkInput(new LearnerInput.Position(0, 0), chunk, true)));
    for (int step = 0; step < steps; step++) {
      int side = random.nextInt(2);
      float[] observation = createImageObservation(side, random);
      boolean isBehaviorCloning = config.values().get("algorithm.name").equals("bc");
      float[] action =
          isBehaviorCloning
              ? new float[] {side}
              : InputFixtures.sampleSpace(config.general().spaces().action(), random);
      double reward = -Math.abs(action[0] - side);
      builder.addStep(
          new ChunkBuilder.Step(observation, action, 0, reward, observation, true, false),
          OptionalLong.empty());
    }
    return inputs;
  }

  private static float[] createImageObservation(int side, RandomGenerator random) {
    float[] observation = new float[8 * 10 * 3 + 2];
    for (int i = 0; i < 8 * 10 * 3; i++) {
      observation[i] = (float) (random.nextInt(100) + (i / 15 % 2 == side ? 150 : 0));
    }
    return observation;
  }

  static Stream<Arguments> provideAlgorithmsAndEncoders() {
    return Stream.of("bc", "dqn", "sac")
        .flatMap(name ->
            Stream.of(
                    "algorithm.network.encoder={channels: [8], features: 8}",
                    InputFixtures.TORCHSCRIPT_MODULE)
                .map(encoder -> Arguments.of(name, encoder)));
  }

  @ParameterizedTest(name = "{0} {1}")
  @MethodSource("provideAlgorithmsAndEncoders")
  void trainsEachEncoderWithEachAlgorithm(String algorithm, String encoder) {
    boolean sac = algorithm.equals("sac");
    LearnerConfig config =
        InputFixtures.createConfig(
            algorithm,
            InputFixtures.CAMERA_OBSERVATION,
            encoder,
            sac ? "action={low: [0], high: [1]}" : "action={discrete: 2}",
            sac ? "algorithm.initial_temperature=0.01" : "seed=0",
            "algorithm.network.hidden=[32]",
            "algorithm.random_shift=1",
            "algorithm.learning_rate=0.003",
            "replay.samples_per_insert=8");
    try (Learner learner = InputFixtures.trained(config, createBrightSideEpisodes(config, 600));
        Learner untrained = new Learner(config)) {
      Policy policy = new Policy(learner.exportPolicy(), InputFixtures.SCRIPT_RUNNER);
      RandomGenerator random = new SplittableRandom(1);
      for (int i = 0; i < 20; i++) {
        assertThat(policy.act(createImageObservation(i % 2, random)).values()[0])
            .isCloseTo(i % 2, within(0.2f));
      }
      untrained
          .exportPolicy()
          .tensors()
          .forEach((name, initial) ->
              assertThat(learner.exportPolicy().tensors().get(name).values())
                  .as(name)
                  .isNotEqualTo(initial.values()));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"[backbone]", "[backbone, neck]", "[neck.bias]"})
  void keepsFrozenParametersAndExportsOriginalNames(String frozen) {
    LearnerConfig config =
        InputFixtures.createConfig(
            "dqn",
            InputFixtures.CAMERA_OBSERVATION,
            InputFixtures.TORCHSCRIPT_MODULE,
            frozen.contains("backbone") ? "algorithm.weight_decay=0.1" : "seed=0",
            "algorithm.network.module.frozen=" + frozen);
    try (Learner learner = InputFixtures.trained(config, createBrightSideEpisodes(config, 50));
        Learner untrained = new Learner(config)) {
      Map<String, Tensor> learned = learner.exportPolicy().tensors();
      assertThat(learned.get("backbone.0.weight").shape()).containsExactly(4, 3, 3, 3);
      for (String name :
          List.of("backbone.0.weight", "backbone.1.bias", "neck.weight", "neck.bias")) {
        boolean isFrozen =
            Stream.of(frozen.split("[\\[\\], ]+"))
                .anyMatch(prefix -> !prefix.isEmpty() && name.startsWith(prefix));
        assertThat(
                Arrays.equals(
                    learned.get(name).values(),
                    untrained.exportPolicy().tensors().get(name).values()))
            .as(name)
            .isEqualTo(isFrozen);
      }
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "algorithm.network.module.features=6 | returned float32 (3, 5) for 3 rows",
        "algorithm.network.module.frozen=[back] | expected a name under [backbone, neck]",
        "observation.state.shape=[3] | failed on inputs with per-row shapes [[8, 10, 3], [3]]",
        "algorithm.network.module.file=pom.xml | expected a file from torch.jit.save",
        "algorithm.network.module.file=absent.pt | absent.pt: no such file",
        "device=[cpu, cpu] | must be one device"
      })
  void rejectsIncompatibleModuleWithCause(String setting, String message) {
    assertThatThrownBy(() ->
            new Learner(
                LearnerConfig.parse(
                    "policy: p\naction: {discrete: 2}\nalgorithm: {name: dqn}",
                    InputFixtures.CAMERA_OBSERVATION,
                    InputFixtures.TORCHSCRIPT_MODULE,
                    setting)))
        .isInstanceOf(InputException.class)
        .hasMessageContaining(message);
  }

  @Test
  void requiresModuleWithMatchingDigest() throws IOException {
    Path file = InputFixtures.GOLDEN_DIRECTORY.resolve("script.safetensors");
    ObjectMapper json = new ObjectMapper();
    JsonNode row =
        json.readTree(InputFixtures.GOLDEN_DIRECTORY.resolve("script.json").toFile()).get(0);

    assertThat(
            Policy.load(file, InputFixtures.SCRIPT_RUNNER)
                .outputs(json.treeToValue(row.get("obs"), float[].class)))
        .containsExactly(json.treeToValue(row.get("outputs"), float[].class), within(1e-5f));
    assertThatThrownBy(() -> Policy.load(file)).hasMessageContaining("has a TorchScript module");
    try (ScriptRunner other = new ScriptRunner(file)) {
      assertThatThrownBy(() -> Policy.load(file, other)).hasMessageContaining("is not the module");
    }
  }

  @Test
  void randomShiftTranslatesAllPlanesAndReplicatesEdges() {
    ImageShape image = new ImageShape(2, 5, 6, 2);
    Set<List<Integer>> shifts = new HashSet<>();
    for (int seed = 0; seed < 300; seed++) {
      ByteBuffer bytes = ByteBuffer.allocate(image.elementCount());
      IntStream.range(0, image.elementCount()).forEach(i -> bytes.put(i, (byte) i));
      new RandomShiftAugmentation(image, 2).shiftImages(bytes, 1, new SplittableRandom(seed));

      int center = bytes.get((2 * 6 + 3) * 2) / 2;
      int down = 2 - center / 6;
      int right = 3 - center % 6;
      shifts.add(List.of(down, right));
      for (int i = 0; i < image.elementCount(); i++) {
        int row = Math.max(0, Math.min(4, i / 12 % 5 - down));
        int column = Math.max(0, Math.min(5, i / 2 % 6 - right));
        assertThat((int) bytes.get(i)).isEqualTo(i / 60 * 60 + row * 12 + column * 2 + i % 2);
      }
    }
    assertThat(shifts).hasSize(25);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "[32, 30, 3] | 1, 3",
        "[3, 32, 30] | 3, 1",
        "[32, 30] | 1, 1",
        "[4, 32, 30, 3] | 4, 3",
        "[4, 3, 32, 30] | 12, 1"
      })
  void infersImageAxesForCommonLayouts(String shape, String channels) {
    ImageShape image =
        InputFixtures.createConfig("dqn", "observation={dtype: uint8, shape: " + shape + "}")
            .general()
            .spaces()
            .observation()
            .leaves("")
            .get(0)
            .space()
            .imageShape()
            .orElseThrow();

    assertThat(List.of(image.height(), image.width())).containsExactly(32, 30);
    assertThat(image.planes() + ", " + image.depth()).isEqualTo(channels);
  }

  @Test
  void storesOneBytePerImageElementInReplayBuffer() {
    LearnerConfig config =
        InputFixtures.createConfig(
            "dqn",
            "observation={shape: [32, 32, 3], dtype: uint8}",
            "replay={capacity: 5000, samples_per_insert: 0}");
    List<LearnerInput> inputs = new ArrayList<>();
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin("p", "a", "s"),
            config.general().spaces(),
            32,
            chunk ->
                inputs.add(
                    new LearnerInput.ChunkInput(new LearnerInput.Position(0, 0), chunk, true)));
    int stepsPerPage = 1024;
    float[] frame = new float[32 * 32 * 3];
    for (int step = 0; step < stepsPerPage; step++) {
      // Constant images would be stored as a stack of identical frames.
      float[] next = new float[frame.length];
      Arrays.fill(next, (step + 1) % 256);
      builder.addStep(
          new ChunkBuilder.Step(frame, new float[1], 0, 0, next, false, false),
          OptionalLong.empty());
      frame = next;
    }

    try (Learner learner = InputFixtures.trained(config, inputs)) {
      assertThat(
              learner.snapshotState().pages().values().stream()
                  .mapToInt(page -> page.get().length)
                  .sum())
          .isBetween(stepsPerPage * frame.length, (stepsPerPage + 20) * frame.length);
    }
  }
}
