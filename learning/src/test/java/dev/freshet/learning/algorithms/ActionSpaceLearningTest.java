package dev.freshet.learning.algorithms;

import static dev.freshet.learning.algorithms.ActionSpaceTask.CONTEXT_COUNT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.freshet.learning.InitialPolicy;
import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.policy.Action;
import dev.freshet.policy.Ensemble;
import dev.freshet.policy.Policy;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

class ActionSpaceLearningTest {
  private static final String BOX = "{low: [-1, -1, -1], high: [1, 1, 1]}";
  private static final String MULTI_DISCRETE = "{multi_discrete: [3, 3, 2]}";
  private static final String ARM_AND_GRIPPER = "{arm: " + BOX + ", gripper: {discrete: 2}}";
  private static final String PARTLY_BOUNDED =
      "{low: [-inf, 10, -.inf, 3], high: [inf, .inf, -4, 3]}";
  private static final String NESTED =
      "{a: {discrete: 3}, b: {arm: {low: [0, 1], high: [8, inf]}, keys: {multi_binary: 2}},"
          + " c: {low: [2, -inf], high: [2, inf]}}";
  private static final List<String> SPACES =
      List.of(
          MULTI_DISCRETE,
          "{multi_binary: 4}",
          "{'0': {discrete: 3}, '1': {discrete: 2}}",
          "{low: [-inf, -inf], high: [inf, inf]}",
          "{left: " + BOX + ", right: " + BOX + "}",
          ARM_AND_GRIPPER,
          "{low: [-1, 0], high: [1, 0]}",
          "{low: [-1, -1, -1, -1, -1, -1], high: [1, 1, 1, 1, 1, 1]}",
          PARTLY_BOUNDED,
          NESTED);
  private static final int STEPS_PER_ROUND = 256;

  private static LearnerConfig createConfig(String algorithm, String space, String... overrides) {
    return LearnerConfig.parse(
        """
        policy: p
        threads: 1
        observation: {discrete: 3}
        action: %s
        algorithm: {name: %s, learning_rate: 0.003, network: {hidden: [64]}}
        """
            .formatted(space, algorithm),
        overrides);
  }

  @ParameterizedTest
  @FieldSource("SPACES")
  void ppoLearnsEveryElement(String space) {
    LearnerConfig config =
        createConfig(
            "ppo",
            space,
            "algorithm.batch_size=256",
            "algorithm.minibatch_size=256",
            "algorithm.epochs=4");

    try (Learner learner = new Learner(config)) {
      trainOnline(learner, config, 30);

      assertActsOptimally(learner.exportPolicy());
      // The mean difference between the actor's log-probabilities and the learner's.
      assertThat(learner.progress().getMetrics().get("drift")).isCloseTo(0f, within(1e-3f));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {MULTI_DISCRETE, NESTED})
  void impalaLearnsEveryElement(String space) {
    LearnerConfig config = createConfig("impala", space, "algorithm.batch_size=64");

    try (Learner learner = new Learner(config)) {
      trainOnline(learner, config, 40);

      assertActsOptimally(learner.exportPolicy());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {MULTI_DISCRETE, ARM_AND_GRIPPER, PARTLY_BOUNDED, NESTED})
  void sacLearnsEveryElement(String space) {
    LearnerConfig config =
        createConfig(
            "sac",
            space,
            "algorithm.network.hidden=[64, 64]",
            "algorithm.batch_size=64",
            "algorithm.initial_temperature=0.3",
            "replay={min_size: 256, samples_per_insert: 32}");

    try (Learner learner = new Learner(config)) {
      trainOnline(learner, config, 12);

      assertActsOptimally(learner.exportPolicy());
    }
  }

  /** Four fifths of the logged actions are optimal for another context. */
  @ParameterizedTest
  @ValueSource(strings = {MULTI_DISCRETE, PARTLY_BOUNDED, NESTED})
  void iqlLearnsEveryElementFromMostlyWrongActions(String space) {
    LearnerConfig config =
        createConfig(
            "iql",
            space,
            "algorithm.batch_size=64",
            "algorithm.learning_rate=0.01",
            "algorithm.tau=0.2",
            "replay={min_size: 1, samples_per_insert: 0}");
    ActionSpaceTask task = new ActionSpaceTask(config.general().spaces().action());

    try (Learner learner = new Learner(config)) {
      ChunkBuilder builder = createChunkBuilder(learner, config);
      for (int step = 0; step < 150; step++) {
        int context = step % CONTEXT_COUNT;
        float[] observation = {context};
        float[] action = task.getOptimalAction(step % 5 == 0 ? context : context + 1);
        double reward = -Arrays.stream(task.computeErrors(context, action)).sum();
        builder.addStep(
            new ChunkBuilder.Step(observation, action, 0, reward, observation, true, false),
            OptionalLong.empty());
      }
      learner.processInput(InputFixtures.createCommand("1", "TRAIN 400"));
      InputFixtures.runPendingUpdates(learner);

      assertActsOptimally(learner.exportPolicy());
    }
  }

  /** The product of these variables has 2^200 values. */
  @Test
  void sacTrainsOnHundredsOfVariables() {
    LearnerConfig config = InputFixtures.createConfig("sac", "action={multi_binary: 200}");

    try (Learner learner = InputFixtures.trained(config, InputFixtures.random(config, 0, 40))) {
      assertThat(learner.getVersion()).isPositive();
      assertThat(learner.progress().getMetrics().get("entropy"))
          .isBetween(100f, (float) (200 * Math.log(2)));
    }
  }

  @ParameterizedTest
  @FieldSource("SPACES")
  void cloningLearnsEveryElement(String space) {
    assertActsOptimally(cloneExpert(space, 1));
  }

  @Test
  void cloningLearnsActionChunksOfNestedSpace() {
    assertActsOptimally(cloneExpert(NESTED, 3));
  }

  @ParameterizedTest
  @ValueSource(strings = {"ppo", "sac"})
  void startsFromMeansAndLogitsOfClonedPolicy(String algorithm) {
    InitialPolicy initial = new InitialPolicy(cloneExpert(NESTED, 2));

    try (Learner learner = new Learner(createConfig(algorithm, NESTED))) {
      learner.initializeFrom(initial);

      assertActsOptimally(learner.exportPolicy());
    }
  }

  @ParameterizedTest
  @FieldSource("SPACES")
  void resolvedConfigKeepsSpace(String space) {
    LearnerConfig config = createConfig("ppo", space);

    assertThat(LearnerConfig.parseStored(config.yaml()).general().spaces())
        .isEqualTo(config.general().spaces());
  }

  @Test
  void everyRejectionNamesAlgorithmsThatAcceptSpace() {
    List<String> rejecting = new ArrayList<>();
    for (String space : Stream.concat(SPACES.stream(), Stream.of("{discrete: 2}")).toList()) {
      for (String algorithm : Algorithms.getNames()) {
        try {
          createConfig(algorithm, space);
        } catch (InputException e) {
          rejecting.add(algorithm);
          Matcher matcher = Pattern.compile("; use (.+?) for ").matcher(e.getMessage());
          assertThat(matcher.find()).as(e.getMessage()).isTrue();
          Pattern.compile(" or ")
              .splitAsStream(matcher.group(1))
              .forEach(alternative -> createConfig(alternative, space));
        }
      }
    }
    assertThat(rejecting).containsOnly("alphazero", "bandit", "dqn", "r2d2", "sac");
    assertThat(rejecting).containsOnlyOnce("sac");
  }

  private static PolicyFile cloneExpert(String space, int chunkSize) {
    LearnerConfig config =
        createConfig(
            "bc",
            space,
            "algorithm.batch_size=32",
            "algorithm.learning_rate=0.01",
            "algorithm.action_chunk=" + chunkSize,
            "replay={min_size: 1, samples_per_insert: 0}");
    ActionSpaceTask task = new ActionSpaceTask(config.general().spaces().action());
    try (Learner learner = new Learner(config)) {
      ChunkBuilder builder = createChunkBuilder(learner, config);
      for (int step = 0; step < 120; step++) {
        int context = step % CONTEXT_COUNT;
        float[] next = {(float) ((step + 1) % CONTEXT_COUNT)};
        builder.addStep(
            new ChunkBuilder.Step(
                new float[] {context},
                task.getOptimalAction(context),
                0,
                0,
                next,
                step % 12 == 11,
                false),
            OptionalLong.empty());
      }
      learner.processInput(InputFixtures.createCommand("1", "TRAIN 150"));
      InputFixtures.runPendingUpdates(learner);
      return learner.exportPolicy();
    }
  }

  private static ChunkBuilder createChunkBuilder(Learner learner, LearnerConfig config) {
    return new ChunkBuilder(
        new Chunk.Origin("p", "a", "s"),
        config.general().spaces(),
        32,
        chunk ->
            learner.processInput(
                new LearnerInput.ChunkInput(
                    new LearnerInput.Position(0, chunk.sequence()), chunk, true)));
  }

  /** Each round samples one-step episodes from the decoded policy file, and trains on them. */
  private static void trainOnline(Learner learner, LearnerConfig config, int roundCount) {
    SplittableRandom random = new SplittableRandom(0);
    Space space = config.general().spaces().action();
    ActionSpaceTask task = new ActionSpaceTask(space);
    ChunkBuilder builder = createChunkBuilder(learner, config);
    for (int round = 0; round < roundCount; round++) {
      Policy policy = new Policy(PolicyFile.decode(learner.exportPolicy().encode()));
      for (int step = 0; step < STEPS_PER_ROUND; step++) {
        int context = random.nextInt(CONTEXT_COUNT);
        float[] observation = {context};
        Action action =
            policy.metadata().rule().sampleAction(policy.outputs(observation), space, random);
        double reward = -Arrays.stream(task.computeErrors(context, action.values())).sum();
        builder.addStep(
            new ChunkBuilder.Step(
                observation, action.values(), action.logProb(), reward, observation, true, false),
            OptionalLong.of(policy.metadata().version()));
      }
      InputFixtures.runPendingUpdates(learner);
    }
  }

  private static void assertActsOptimally(PolicyFile file) {
    Policy policy = new Policy(file);
    ActionSpaceTask task = new ActionSpaceTask(policy.spaces().action());
    Ensemble ensemble = new Ensemble();
    assertThat(IntStream.range(0, CONTEXT_COUNT))
        .allSatisfy(context -> {
          float[] action = ensemble.act(policy, new float[] {context}).values();
          assertThat(Arrays.stream(task.computeErrors(context, action)).max().orElseThrow())
              .as("the largest error of %s", Arrays.toString(action))
              .isLessThan(0.5);
        });
  }
}
