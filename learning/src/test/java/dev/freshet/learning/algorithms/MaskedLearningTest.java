package dev.freshet.learning.algorithms;

import static dev.freshet.learning.algorithms.TabularTraining.computeOutputs;
import static dev.freshet.learning.algorithms.TabularTraining.createConfig;
import static dev.freshet.learning.algorithms.TabularTraining.createStep;
import static dev.freshet.learning.algorithms.TabularTraining.trainPolicy;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.schemas.chunk.ActionMask;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class MaskedLearningTest {
  private static final int[] BOTH = {0, 1};
  private static final int[] FIRST = {0};
  private static final int UPDATE_COUNT = 400;
  private static final String VALUE_SETTINGS =
      " algorithm.gamma=0.9 algorithm.target_update_interval=25";

  /**
   * Action 0 leads to observation 1, where only an action with reward -5 is allowed. Action 1 ends
   * the episode with reward -3.5.
   */
  private static List<ChunkBuilder.Step> createTrapSteps() {
    List<ChunkBuilder.Step> episodes =
        List.of(
            createStep(0, 0, 0, false).withMasks(BOTH, null),
            createStep(1, 0, -5, true).withMasks(FIRST, null),
            createStep(0, 1, -3.5, true).withMasks(BOTH, null));
    return Collections.nCopies(100, episodes).stream().flatMap(List::stream).toList();
  }

  @ParameterizedTest
  @CsvSource({
    "algorithm.name=dqn, 1",
    "algorithm.name=dqn algorithm.double=false, 32",
    "algorithm.name=r2d2 algorithm.network.memory=none algorithm.n_step=1 algorithm.rescale=false algorithm.dueling=false, 1"
  })
  void bootstrapsFromAllowedActionsOnly(String overrides, int maxChunkSteps) {
    LearnerConfig config = createConfig(overrides + VALUE_SETTINGS, UPDATE_COUNT);

    assertThat(
            computeOutputs(trainPolicy(config, createTrapSteps(), maxChunkSteps, UPDATE_COUNT), 0))
        .containsExactly(new float[] {-4.5f, -3.5f}, within(0.1f));
  }

  @Test
  void storedRunWithoutKeyIgnoresMasks() {
    String yaml = createConfig("algorithm.name=dqn" + VALUE_SETTINGS, 20).yaml();
    LearnerConfig stored = LearnerConfig.parseStored(yaml.replaceAll(".*action_masks.*\n", ""));
    List<ChunkBuilder.Step> unmasked =
        createTrapSteps().stream().map(step -> step.withMasks(null, null)).toList();

    assertThat(computeOutputs(trainPolicy(stored, createTrapSteps(), 1, 20), 0))
        .isEqualTo(computeOutputs(trainPolicy(stored, unmasked, 1, 20), 0));
  }

  /** The expert prefers action 1, which is allowed in only one step of four. */
  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void cloningLearnsPreferenceAmongAllowedActions(int actionChunk) {
    List<ChunkBuilder.Step> steps =
        IntStream.range(0, 200)
            .mapToObj(i ->
                createStep(1, i % 4 == 0 ? 1 : 0, 0, i % 20 == 19)
                    .withMasks(i % 4 == 0 ? BOTH : FIRST, null))
            .toList();
    LearnerConfig config =
        createConfig("algorithm.name=bc algorithm.action_chunk=" + actionChunk, 100);

    float[] probabilities = computeOutputs(trainPolicy(config, steps, 32, 100), 1);

    assertThat(probabilities[1]).isGreaterThan(0.95f);
    assertThat(probabilities[probabilities.length - 1]).isGreaterThan(0.95f);
  }

  /** Each action is preferred to all later ones, so the logits would spread without bound. */
  @Test
  void keepsProbabilityOfAllowedActionsAboveUnderflow() {
    int actionCount = 16;
    List<ChunkBuilder.Step> steps = new ArrayList<>();
    for (int action = 0; action < actionCount - 1; action++) {
      steps.add(createStep(0, action, 0, true).withMasks(new int[] {action, action + 1}, null));
    }
    LearnerConfig config =
        createConfig(
            "algorithm.name=bc algorithm.validation=0 algorithm.learning_rate=0.1 action.discrete="
                + actionCount,
            UPDATE_COUNT);

    float[] probabilities = computeOutputs(trainPolicy(config, steps, 1, UPDATE_COUNT), 0);

    for (int action = 0; action < actionCount - 1; action++) {
      assertThat(probabilities[action]).isGreaterThan(probabilities[action + 1]);
    }
  }

  /** A forced action has probability 1 and no entropy, so it gives the policy no gradient. */
  @ParameterizedTest
  @ValueSource(strings = {"ppo", "impala"})
  void forcedActionsLeavePolicyUnchanged(String algorithm) {
    LearnerConfig config = InputFixtures.createConfig(algorithm, "algorithm.entropy_weight=0.1");
    List<LearnerInput> inputs = addMasks(config, InputFixtures.random(config, 0, 120), false);

    try (Learner untrained = new Learner(config);
        Learner learner = InputFixtures.trained(config, inputs)) {
      assertThat(learner.getVersion()).isPositive();
      assertThat(learner.progress().getMetrics()).containsEntry("drift", 0f);
      assertThat(learner.exportPolicy().tensors())
          .usingRecursiveComparison()
          .isEqualTo(untrained.exportPolicy().tensors());
    }
  }

  @ParameterizedTest
  @CsvSource({"dqn, cpu", "r2d2, cpu", "ppo, cpu", "impala, '[cpu, cpu]'", "bc, cpu", "iql, cpu"})
  void masksThatAllowEveryActionChangeNothing(String algorithm, String device) {
    LearnerConfig config = InputFixtures.createConfig(algorithm, "device=" + device);
    List<LearnerInput> inputs = InputFixtures.random(config, 0, 120);

    try (Learner plain = InputFixtures.trained(config, inputs);
        Learner masked = InputFixtures.trained(config, addMasks(config, inputs, true))) {
      assertThat(masked.exportPolicy().encode()).isEqualTo(plain.exportPolicy().encode());
    }
  }

  /** Adds masks that allow every action, or else only the action that each step took. */
  private static List<LearnerInput> addMasks(
      LearnerConfig config, List<LearnerInput> inputs, boolean allowAll) {
    return inputs.stream()
        .map(input ->
            input instanceof LearnerInput.ChunkInput steps
                ? new LearnerInput.ChunkInput(
                    steps.position(), addMasks(config, steps.chunk(), allowAll), steps.valid())
                : input)
        .toList();
  }

  private static Chunk addMasks(LearnerConfig config, Chunk chunk, boolean allowAll) {
    var spaces = config.general().spaces();
    int actionCount = spaces.action().outputs();
    byte[] masks = new byte[chunk.steps() * actionCount];
    Arrays.fill(masks, (byte) (allowAll ? 1 : 0));
    byte[] nextMask = new byte[actionCount];
    Arrays.fill(nextMask, (byte) 1);
    ByteBuffer actions = chunk.getColumnBuffer(spaces.actionColumns().getFirst());
    for (int step = 0; step < chunk.steps(); step++) {
      masks[step * actionCount + actions.getInt()] = 1;
    }
    return chunk.withColumns(
        Map.of(
            ActionMask.getColumn(spaces.action()), masks,
            ActionMask.getNextColumn(spaces.action()), nextMask));
  }
}
