package dev.freshet.learning;

import dev.freshet.learning.algorithms.Algorithms;
import dev.freshet.learning.compute.ScriptRunner;
import dev.freshet.learning.diagnostics.SyntheticInputs;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.chunk.StepSource;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Command;
import dev.freshet.schemas.wire.Verb;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;

/** Small configs and seeded input sequences, for testing a learner without Kafka or Flink. */
public final class InputFixtures {
  private static final String BASE_CONFIG =
      """
      policy: p
      observation: {shape: [3]}
      algorithm: {batch_size: 8, network: {hidden: [8, 8]}}
      replay: {capacity: 100, min_size: 10, samples_per_insert: 3}
      staleness: {max_lag: 20}
      """;
  private static final List<String> ACTION_SPACES =
      List.of("{discrete: 3}", "{low: [0, -2], high: [5, 1]}");

  /** Relative to the module directory, which is the working directory of tests. */
  public static final Path GOLDEN_DIRECTORY = Path.of("../policy/src/test/resources/golden");

  /** Two image leaves (one of stacked frames), and one leaf of every other type. */
  static final String DICT_OBSERVATION =
      "observation={arm: {joints: {shape: [2]}, ticks: {shape: [2], dtype: int32}, mode: {discrete: 3}},"
          + " front: {shape: [9, 7, 3], dtype: uint8}, wrist: {shape: [2, 5, 6], dtype: uint8}}";

  static final String SMALL_ENCODER = "algorithm.network.encoder={channels: [3, 2], features: 4}";
  static final String HYBRID_ACTION =
      "action={move: {low: [0, -2], high: [5, 1]}, grip: {discrete: 3}}";
  private static final String FACTORED_ACTION =
      "action={a: {discrete: 3}, b: {low: [0, 1, -inf], high: [5, 1, inf]},"
          + " c: {keys: {multi_discrete: [2, 2, 3]}, speed: {low: [1, -inf], high: [inf, 2]}}}";
  public static final String CAMERA_OBSERVATION =
      "observation={camera: {shape: [8, 10, 3], dtype: uint8}, state: {shape: [2]}}";
  public static final String TORCHSCRIPT_MODULE =
      "algorithm.network.module={file: " + GOLDEN_DIRECTORY.resolve("eye.pt") + ", features: 5}";

  /** Shared by all tests, and never closed. */
  public static final ScriptRunner SCRIPT_RUNNER =
      new ScriptRunner(GOLDEN_DIRECTORY.resolve("eye.pt"));

  private static final Map<String, List<String>> SMALL_OVERRIDES =
      Map.of(
          "alphazero",
          List.of(
              "observation={board: {shape: [3]}, legal: {shape: [2], dtype: uint8}}",
              "action={move: {discrete: 2}, probabilities: {low: [0, 0], high: [1, 1]}}"),
          "ppo",
          List.of("algorithm.epochs=2", "algorithm.minibatch_size=5"),
          "r2d2",
          List.of(
              "algorithm.network.memory=4",
              "algorithm.sequence_length=4",
              "algorithm.burn_in=2",
              "algorithm.n_step=2",
              "algorithm.target_update_interval=5",
              "replay.samples_per_insert=1.5"));

  private InputFixtures() {}

  /** Returns a fixed observation that is valid for the default observation space. */
  public static float[] createConstantObservation() {
    return new float[] {1, 0, 0};
  }

  /** Parses a command such as "TRAIN 5". */
  public static LearnerInput createCommand(String id, String command) {
    String[] tokens = (command + " ").split(" ", 2);
    return new LearnerInput.CommandInput(
        new Command("p", id, Verb.valueOf(tokens[0]), tokens[1].strip(), List.of()));
  }

  /**
   * Creates the steps of one session with {@link #createConstantObservation}, in episodes truncated
   * after five steps.
   */
  public static List<LearnerInput> createConstantInputs(
      LearnerConfig config, String session, int steps, double reward, OptionalLong version) {
    List<LearnerInput> inputs = new ArrayList<>();
    ChunkBuilder builder =
        new ChunkBuilder(
            new Chunk.Origin("p", "a", session),
            config.general().spaces(),
            5,
            chunk ->
                inputs.add(
                    new LearnerInput.ChunkInput(
                        new LearnerInput.Position(0, inputs.size()), chunk, true)));
    for (int step = 1; step <= steps; step++) {
      builder.addStep(
          new ChunkBuilder.Step(
              createConstantObservation(),
              new float[] {step % 3},
              0,
              reward,
              createConstantObservation(),
              false,
              step % 5 == 0),
          version);
    }
    return inputs;
  }

  /** Creates a config for {@code algorithm}, with the first action space that it supports. */
  public static LearnerConfig createConfig(String algorithm, String... overrides) {
    List<InputException> errors = new ArrayList<>();
    for (String action : ACTION_SPACES) {
      try {
        return LearnerConfig.parse(
            BASE_CONFIG,
            Stream.concat(
                    Stream.concat(
                        Stream.of("algorithm.name=" + algorithm, "action=" + action),
                        SMALL_OVERRIDES.getOrDefault(algorithm, List.of()).stream()),
                    Stream.of(overrides))
                .toArray(String[]::new));
      } catch (InputException e) {
        errors.add(e);
      }
    }
    throw new AssertionError(errors);
  }

  private static final Map<String, List<String>> SELECTORS =
      Map.of("ppo", List.of("fifo", "freshest"), "impala", List.of("fifo", "freshest"));

  private static final Map<String, String> EXTENDED_OVERRIDES =
      Map.of(
          "alphazero",
          "replay.storage=disk",
          "bandit",
          "observation={user: {hashed: 5}, age: {shape: [2]}}",
          "bc",
          "algorithm.action_chunk=3",
          "ppo",
          "action=" + ACTION_SPACES.get(1),
          "impala",
          "algorithm.network.memory=4",
          "r2d2",
          "replay.storage=disk");

  /**
   * Returns each registered algorithm under two selectors, the second with additional options, and
   * several special cases.
   */
  public static Stream<LearnerConfig> getAllConfigs() {
    return Stream.concat(
        Algorithms.getNames().stream()
            .flatMap(name -> {
              List<String> selectors =
                  SELECTORS.getOrDefault(name, List.of("uniform", "prioritized"));
              return Stream.of(
                  createConfig(name, "replay.selector=" + selectors.get(0)),
                  createConfig(
                      name,
                      "replay.selector=" + selectors.get(1),
                      EXTENDED_OVERRIDES.getOrDefault(name, "algorithm.n_step=3"),
                      "algorithm.normalize_observations=true"));
            }),
        Stream.of(
            createConfig("dqn", "replay.selector=freshest", "staleness.max_age=10"),
            createConfig("dqn", "staleness.max_age=20"),
            createConfig("dqn", "device=[cpu, cpu]", "algorithm.normalize_observations=true"),
            createConfig("dqn", "algorithm.dueling=true", "algorithm.target_update_interval=5"),
            createConfig(
                "bc",
                "action=" + ACTION_SPACES.get(1),
                "algorithm.action_chunk=2",
                "algorithm.weight_decay=0.1",
                "algorithm.schedule={name: cosine, warmup: 9, updates: 900}"),
            createConfig(
                "sac",
                DICT_OBSERVATION,
                SMALL_ENCODER,
                HYBRID_ACTION,
                "algorithm.random_shift=1",
                "algorithm.normalize_observations=true",
                "algorithm.critics=3",
                "algorithm.critic_updates=2",
                "algorithm.n_step=2"),
            createConfig("sac", FACTORED_ACTION),
            createConfig("iql", FACTORED_ACTION, "algorithm.layer_norm=true"),
            createConfig(
                "iql",
                DICT_OBSERVATION,
                SMALL_ENCODER,
                "action=" + ACTION_SPACES.get(1),
                "algorithm.random_shift=1",
                "algorithm.normalize_observations=true"),
            createConfig("sac", "action={multi_discrete: [2, 3]}"),
            createConfig("ppo", FACTORED_ACTION, "algorithm.entropy_weight=0.01"),
            createConfig("bc", FACTORED_ACTION, "algorithm.action_chunk=2"),
            createConfig(
                "bc",
                FACTORED_ACTION,
                "algorithm.action_chunk=2",
                "algorithm.mixture_components=3"),
            createConfig("sac", "algorithm.layer_norm=true", "replay.storage=disk"),
            createConfig(
                "ppo",
                "action=" + ACTION_SPACES.get(1),
                "algorithm.log_std_init=-0.5",
                "algorithm.target_kl=3",
                "algorithm.clip_schedule={updates: 50, floor: 0.05}",
                "algorithm.network.activation=tanh",
                "algorithm.network.orthogonal_init=true"),
            createConfig(
                "dqn",
                "observation={shape: [6, 6], dtype: uint8}",
                SMALL_ENCODER,
                "algorithm.target_update_interval=5"),
            createConfig(
                "dqn",
                CAMERA_OBSERVATION,
                TORCHSCRIPT_MODULE,
                "algorithm.network.module.frozen=[backbone.1]",
                "algorithm.target_update_interval=5")));
  }

  /** Returns a random element of {@code space}. */
  public static float[] sampleSpace(Space space, RandomGenerator random) {
    return SyntheticInputs.sampleSpace(space, random);
  }

  /**
   * Returns {@code inputs} with some chunks of session "a" marked as interventions, and some of "b"
   * as demonstrations.
   */
  public static List<LearnerInput> withExpertSteps(List<LearnerInput> inputs) {
    return inputs.stream()
        .map(input -> {
          if (!(input instanceof LearnerInput.ChunkInput steps)
              || steps.chunk().sequence() / 15 % 2 == 0) {
            return input;
          }
          StepSource source =
              switch (steps.chunk().origin().session()) {
                case "a" -> StepSource.INTERVENTION;
                case "b" -> StepSource.DEMONSTRATION;
                default -> StepSource.POLICY;
              };
          return new LearnerInput.ChunkInput(
              steps.position(), steps.chunk().withSource(source), steps.valid());
        })
        .toList();
  }

  /**
   * Generates three interleaved sessions that include stale, duplicate, invalid and unroutable
   * records.
   *
   * @param config provides the spaces and the recurrent state size
   * @param seed determines the result
   * @param steps the number of distinct steps
   */
  public static List<LearnerInput> random(LearnerConfig config, long seed, int steps) {
    RandomGenerator random = new SplittableRandom(seed);
    Spaces spaces = config.general().spaces();
    int stateSize = 2 * config.algorithm().common().encoding().lstmSize();
    List<LearnerInput> inputs = new ArrayList<>();
    Consumer<Chunk> append =
        chunk -> {
          int faultType = random.nextInt(20);
          for (int copies = faultType == 0 ? 2 : 1; copies > 0; copies--) {
            inputs.add(
                new LearnerInput.ChunkInput(
                    new LearnerInput.Position(0, inputs.size()), chunk, faultType != 1));
          }
          if (faultType == 2) {
            inputs.add(
                new LearnerInput.UnroutableRecord(
                    new LearnerInput.Position(0, inputs.size()), random.nextBoolean()));
          }
        };
    List<ChunkBuilder> sessions =
        Stream.of("a", "b", "c")
            .map(name -> new ChunkBuilder(new Chunk.Origin("p", name, name), spaces, 5, append))
            .toList();
    float[][] lastObservations =
        Stream.generate(() -> sampleSpace(spaces.observation(), random))
            .limit(3)
            .toArray(float[][]::new);
    for (int step = 0; step < steps; step++) {
      int session = random.nextInt(lastObservations.length);
      float[] next = sampleSpace(spaces.observation(), random);
      float[] action = sampleSpace(spaces.action(), random);
      sessions
          .get(session)
          .addStep(
              new ChunkBuilder.Step(
                  lastObservations[session],
                  action,
                  0,
                  random.nextDouble(),
                  next,
                  random.nextInt(30) == 0,
                  random.nextInt(30) == 0),
              OptionalLong.of(session == 0 ? 0 : step / 20 * 20),
              stateSize == 0
                  ? new float[0]
                  : sampleSpace(
                      new Space.Box(
                          Collections.nCopies(stateSize, -1f), Collections.nCopies(stateSize, 1f)),
                      random));
      lastObservations[session] = next;
    }
    sessions.forEach(ChunkBuilder::flush);
    return inputs;
  }

  /**
   * Returns a snapshot with its pages copied to the heap, so that it stays valid after the learner
   * closes.
   */
  public static Snapshot materializeSnapshot(Learner learner) {
    Snapshot snapshot = learner.snapshotState();
    snapshot
        .pages()
        .replaceAll((name, page) -> {
          byte[] bytes = page.get();
          return () -> bytes;
        });
    return snapshot;
  }

  public static Map<String, byte[]> getStateBytes(Learner learner) {
    Snapshot snapshot = learner.snapshotState();
    snapshot.pages().forEach((name, page) -> snapshot.sections().put(name, page.get()));
    return snapshot.sections();
  }

  static Set<String> getAlgorithmNames() {
    return Algorithms.getNames();
  }

  /**
   * Returns a learner that has processed all inputs and run all pending updates. The caller closes
   * it.
   *
   * @param config the learner's config
   * @param inputs the inputs in order, such as those from {@link #random}
   */
  public static Learner trained(LearnerConfig config, List<LearnerInput> inputs) {
    Learner learner = new Learner(config);
    inputs.forEach(learner::processInput);
    runPendingUpdates(learner);
    return learner;
  }

  public static void runPendingUpdates(Learner learner) {
    while (learner.hasPendingUpdates()) {
      learner.runUpdate();
    }
  }
}
