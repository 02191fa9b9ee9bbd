package dev.freshet.learning.outliers;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.policy.Action;
import dev.freshet.policy.Ensemble;
import dev.freshet.policy.Policy;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/**
 * A task that every algorithm learns in a few hundred updates: the action should match the sign of
 * the first observation element. On-policy algorithms act, and the others learn from fixed steps.
 */
final class SignTask {
  static final int STEP_COUNT = 1500;

  private static final int EPISODE_STEPS = 10;
  private static final int EVALUATION_COUNT = 1000;
  private static final String BASE_CONFIG =
      """
      policy: p
      observation: {shape: [2]}
      action: {discrete: 2}
      algorithm: {learning_rate: 0.005, batch_size: 64, network: {hidden: [16]}}
      """;
  private static final String OFF_POLICY = " replay.min_size=10 replay.samples_per_insert=12";

  private final String algorithm;
  private final LearnerConfig config;

  /** Replaces one reward, or one element of one observation. */
  record Fault(Target target, int step, float value) {
    static final Fault NONE = new Fault(Target.REWARD, -1, 0);

    float apply(Target currentTarget, int currentStep, float cleanValue) {
      return currentTarget == target && currentStep == step ? value : cleanValue;
    }
  }

  enum Target {
    REWARD,
    SIGN_FEATURE,
    NOISE_FEATURE,
    LOG_PROB,
    RECURRENT_STATE
  }

  SignTask(String algorithm, String... overrides) {
    this.algorithm = algorithm;
    config =
        LearnerConfig.parse(
            BASE_CONFIG,
            Stream.of(
                    List.of("algorithm.name=" + algorithm), getSpaces(algorithm),
                    List.of(getSettings(algorithm).strip().split(" ")), List.of(overrides))
                .flatMap(List::stream)
                .toArray(String[]::new));
  }

  private static List<String> getSpaces(String algorithm) {
    return switch (algorithm) {
      case "sac" -> List.of("action={low: [-1], high: [1]}");
      case "alphazero" ->
          List.of(
              "observation={board: {shape: [2]}, legal: {shape: [2], dtype: uint8}}",
              "action={move: {discrete: 2}, probabilities: {low: [0, 0], high: [1, 1]}}");
      default -> List.of();
    };
  }

  private static String getSettings(String algorithm) {
    return switch (algorithm) {
      case "ppo" -> "algorithm.gamma=0.5 algorithm.epochs=4 algorithm.batch_size=128";
      case "impala" -> "algorithm.gamma=0.5 algorithm.batch_size=32";
      case "dqn" ->
          "algorithm.gamma=0.5 algorithm.n_step=2 replay.selector=prioritized" + OFF_POLICY;
      case "sac" -> "algorithm.gamma=0.5 algorithm.initial_temperature=0.05" + OFF_POLICY;
      case "iql" -> "algorithm.gamma=0.5 algorithm.tau=0.1" + OFF_POLICY;
      case "r2d2" ->
          "algorithm.gamma=0.5 algorithm.network.memory=none algorithm.sequence_length=2 algorithm.n_step=1"
              + OFF_POLICY;
      default -> OFF_POLICY;
    };
  }

  /** Returns a trained learner, which the caller closes. */
  Learner train(Fault fault) {
    Learner learner = new Learner(config);
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin("p", "robot", "s"),
            config.general().spaces(),
            4,
            chunk ->
                learner.processInput(
                    new LearnerInput.ChunkInput(new LearnerInput.Position(0, 0), chunk, true)));
    SplittableRandom random = new SplittableRandom(1);
    Policy policy = new Policy(learner.exportPolicy());
    float[] observation = createObservation(random, fault, 0);
    for (int step = 0; step < STEP_COUNT; step++) {
      if (config.replay().queue().isPresent()
          && policy.metadata().version() != learner.getVersion()) {
        policy = new Policy(learner.exportPolicy());
      }
      Action action = selectAction(policy, observation, random);
      float sign = Math.signum(observation[0]);
      float reward =
          algorithm.equals("sac")
              ? sign * action.values()[0]
              : (action.values()[0] > 0 == sign > 0 ? 1 : 0);
      float[] next = createObservation(random, fault, step + 1);
      builder.addStep(
          new ChunkBuilder.Step(
              observation,
              action.values(),
              fault.apply(Target.LOG_PROB, step, action.logProb()),
              fault.apply(Target.REWARD, step, reward),
              next,
              false,
              (step + 1) % EPISODE_STEPS == 0),
          OptionalLong.empty(),
          createState(fault, step));
      observation = next;
    }
    InputFixtures.runPendingUpdates(learner);
    return learner;
  }

  private float[] createObservation(SplittableRandom random, Fault fault, int step) {
    float first = fault.apply(Target.SIGN_FEATURE, step, random.nextFloat(-1, 1));
    float second = fault.apply(Target.NOISE_FEATURE, step, random.nextFloat(-1, 1));
    return algorithm.equals("alphazero")
        ? new float[] {first, second, 1, 1}
        : new float[] {first, second};
  }

  private float[] createState(Fault fault, int step) {
    float[] state = new float[config.algorithm().common().window().getStateSize()];
    Arrays.fill(state, fault.apply(Target.RECURRENT_STATE, step, 0));
    return state;
  }

  private Action selectAction(Policy policy, float[] observation, SplittableRandom random) {
    float correct = observation[0] > 0 ? 1 : 0;
    return switch (algorithm) {
      case "ppo", "impala" -> new Ensemble().explore(policy, observation, random);
      case "sac" -> new Action(new float[] {random.nextFloat(-1, 1)}, 0);
      case "bc" -> new Action(new float[] {correct}, 0);
      case "alphazero" -> new Action(new float[] {correct, 1 - correct, correct}, 0);
      default -> new Action(new float[] {random.nextInt(2)}, 0);
    };
  }

  /** Returns the percentage of greedy actions that match the sign. */
  double measureAccuracy(Learner learner) {
    Policy policy = new Policy(learner.exportPolicy());
    SplittableRandom random = new SplittableRandom(2);
    int correctCount = 0;
    for (int i = 0; i < EVALUATION_COUNT; i++) {
      float[] observation = createObservation(random, Fault.NONE, 0);
      float action = new Ensemble().act(policy, observation).values()[0];
      correctCount += action > 0 == observation[0] > 0 ? 1 : 0;
    }
    return 100.0 * correctCount / EVALUATION_COUNT;
  }
}
