package dev.freshet.schemas.config;

import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The settings that do not depend on the algorithm. {@code docs/configuration.md} describes each
 * key.
 */
public record Config(
    String policy,
    Optional<String> shadowOf,
    Optional<Env> env,
    Spaces spaces,
    Optional<String> envSpaces,
    long seed,
    List<String> device,
    Optional<Integer> threadCount,
    long extraUpdates,
    List<Path> demonstrations,
    Duration publishInterval,
    Duration checkpointInterval,
    Optional<Long> maxLogBytes,
    Saves saves,
    Actors actors,
    Stop stop,
    Optional<EvaluationSettings> evaluation,
    RolloutSettings rollout,
    TopicSettings topics,
    Optional<JoinSettings> join,
    Optional<CsvColumns> columns,
    Optional<StepSourceSettings> source,
    DatasetSettings dataset) {

  public static final String THREADS_KEY = "threads";

  public static final String DEVICE_NAME = "auto|cpu|gpu(:\\d{1,3})?";
  private static final Setting<Long> POSITIVE_COUNT = Setting.count(1, Long.MAX_VALUE);
  private static final Setting<List<String>> DEVICE =
      Setting.matching(DEVICE_NAME, "auto, cpu, gpu or gpu:N").oneOrMore(64);

  /**
   * Everything that determines an environment.
   *
   * @param arguments the constructor's arguments, as a JSON object
   * @param wrappers the Python wrappers, innermost first, each as a JSON object from its name to
   *     its arguments; if absent, the environment's default, which only Atari has
   * @param timeLimit the step count that replaces the environment's own time limit
   * @param frameStack the number of consecutive observations to stack
   */
  public record Env(
      String name,
      String arguments,
      Optional<List<String>> wrappers,
      Optional<Integer> timeLimit,
      Optional<Integer> frameStack) {
    public static final String NO_ARGUMENTS = "{}";

    /** An environment without wrappers, a time limit or a frame stack. */
    public Env(String name, String arguments) {
      this(name, arguments, Optional.empty(), Optional.empty(), Optional.empty());
    }

    /** Returns whether the config lists any wrapper. */
    public boolean hasWrappers() {
      return !wrappers.orElse(List.of()).isEmpty();
    }

    /**
     * Returns a root section that contains only the arguments, under {@code env_args}, with each
     * {@linkplain EnvironmentReferences reference} resolved.
     */
    public Section toSection() {
      String resolved = EnvironmentReferences.resolveJson("env_args", arguments, System.getenv());
      return ConfigFile.parse(name, "env_args: " + resolved, List.of());
    }

    public static Env read(String name, Section root) {
      return new Env(
          name,
          root.find("env_args", Setting.JSON_OBJECT).orElse(NO_ARGUMENTS),
          root.find("env_wrappers", Setting.NAME_WITH_ARGUMENTS.list(64)),
          root.find("time_limit", Setting.integer(1, Integer.MAX_VALUE)),
          root.find("frame_stack", Setting.integer(1, 256)));
    }
  }

  /** Resolves the spaces of a named environment, or of a dataset. */
  public interface Catalog {
    /**
     * Resolves nothing, for processes that run no environments. The config must declare its spaces.
     */
    Catalog NONE = (env, spacesDeclared) -> Optional.empty();

    /** Returns the spaces of {@code env}. May return empty if {@code spacesDeclared} is true. */
    Optional<Spaces> spaces(Env env, boolean spacesDeclared);

    /**
     * Returns the JSON description of the Gymnasium spaces that {@link #spaces} found for {@code
     * env}.
     */
    default Optional<String> findEnvSpaces(Env env) {
      return Optional.empty();
    }

    /** Returns the observation space of the dataset that the config {@code root} reads, if any. */
    default Optional<Space> findDatasetObservationSpace(Section root) {
      return Optional.empty();
    }

    /** Returns the action space of the dataset that the config {@code root} reads, if any. */
    default Optional<Space> findDatasetActionSpace(Section root) {
      return Optional.empty();
    }
  }

  /**
   * Saves a model version at each multiple of {@code every}, and retains the newest {@code keep}.
   */
  public record Saves(Optional<Long> every, int keep) {}

  /**
   * Each of {@code count} actors steps {@code envs} environments as a vector. With {@code hz},
   * actors run in real time without flow control. With {@code inference}, the server at that
   * address runs the network.
   */
  public record Actors(int count, int envs, Optional<Double> hz, Optional<String> inference) {}

  /** Stop conditions. A run ends when any of them is met. */
  public record Stop(Optional<Double> meanReturn, Optional<Long> envSteps, Optional<Long> updates) {
    /** The number of recent episodes in the mean return. */
    public static final int RETURN_WINDOW_EPISODES = 10;
  }

  /**
   * The topic name prefix, and the settings for creating topics.
   *
   * @param partitions the partition count of the transitions and decisions topics
   * @param replicationFactor if empty, the number of brokers, up to 3
   */
  public record TopicSettings(String prefix, int partitions, Optional<Integer> replicationFactor) {
    public static final TopicSettings DEFAULT = new TopicSettings("freshet", 1, Optional.empty());
  }

  /**
   * Reads the algorithm-independent keys from {@code root}; throws {@link InputException} for an
   * invalid value.
   */
  public static Config read(Section root, Catalog environments) {
    String policy = root.get("policy", Setting.NAME);
    Optional<String> shadowOf = ShadowSettings.readSourcePolicy(root, policy);
    Optional<Env> env = root.find("env", Setting.TEXT).map(name -> Env.read(name, root));
    Optional<Spaces> environmentSpaces;
    try {
      environmentSpaces =
          env.flatMap(namedEnv ->
              environments.spaces(namedEnv, root.has("observation") && root.has("action")));
    } catch (InputException e) {
      throw root.error("env", "is unusable: " + e.getMessage());
    }
    Spaces spaces = SpaceParser.parseSpaces(root, environmentSpaces, environments);
    Optional<String> envSpaces =
        root.find("env_spaces", Setting.TEXT)
            .or(() ->
                env.flatMap(environments::findEnvSpaces)
                    .map(json -> root.recordValue("env_spaces", Setting.TEXT, json)));
    long seed = root.get("seed", Setting.count(0, Long.MAX_VALUE), 0L);
    List<String> device = root.get("device", DEVICE, List.of("auto"));
    if (device.size() > 1 && device.contains("auto")) {
      throw root.error("device", "cannot include auto in a list; name each device");
    }
    Optional<Integer> threadCount = readThreadCount(root);
    Duration publishInterval =
        root.section("weights")
            .get(
                "publish_interval",
                Setting.DURATION,
                // A ranking policy can be megabytes, and changes slowly.
                Duration.ofMillis(
                    CandidateSpace.fromActionSpace(spaces.action()).isPresent() ? 500 : 100));
    Section checkpoints = root.section("checkpoints");
    Duration checkpointInterval =
        checkpoints.get("interval", Setting.DURATION, Duration.ofSeconds(10));
    if (checkpointInterval.toMillis() < 10) {
      throw checkpoints.error("interval", "must be at least 10ms");
    }
    boolean hasSource = root.has(StepSourceSettings.KEY);
    Actors actors =
        readActors(root.section("actors"), env.isPresent(), shadowOf.isPresent(), hasSource);
    boolean hasJoin = requiresJoin(root, env);
    Config config =
        new Config(
            policy,
            shadowOf,
            env,
            spaces,
            envSpaces,
            seed,
            device,
            threadCount,
            root.section("replay").get("extra_updates", Setting.count(0, 1_000_000_000_000L), 0L),
            readDemonstrations(root),
            publishInterval,
            checkpointInterval,
            root.section("log").get("max_size", Setting.SIZE.orNone(), Optional.empty()),
            readSaves(root.section("saves")),
            actors,
            readStop(root.section("stop"), shadowOf.isPresent()),
            EvaluationSettings.read(
                root,
                env.isPresent() && !usesAlgorithm(root, "alphazero"),
                actors.count() > 0 && actors.hz().isEmpty()),
            RolloutSettings.read(root.section("rollout"), hasJoin),
            readTopics(root.section("topics")),
            // A shadow's steps are already joined, so it accepts and ignores a copy of this
            // section, and of source.
            hasJoin
                ? Optional.of(JoinSettings.read(root.section("join"), spaces))
                    .filter(any -> shadowOf.isEmpty())
                : Optional.empty(),
            root.has("columns")
                ? Optional.of(CsvColumns.read(root.section("columns")))
                : Optional.empty(),
            hasSource
                ? Optional.of(
                        StepSourceSettings.read(
                            root.section(StepSourceSettings.KEY),
                            spaces,
                            usesAlgorithm(root, "bandit")))
                    .filter(any -> shadowOf.isEmpty())
                : Optional.empty(),
            DatasetSettings.read(root));
    ShadowSettings.validateConfig(root, config);
    return config;
  }

  /** Returns the topics that {@code source} and {@code join} name. */
  public List<String> getExistingTopics() {
    return Stream.concat(
            source.stream().map(StepSourceSettings::mapping),
            join.stream().flatMap(settings -> settings.getSources().stream()))
        .map(SourceSettings::topic)
        .distinct()
        .toList();
  }

  /** Returns whether this policy learns from the steps of another. */
  public boolean isShadow() {
    return shadowOf.isPresent();
  }

  /** Returns the policy name on the chunks that this policy learns from. */
  public String getSourcePolicy() {
    return shadowOf.orElse(policy);
  }

  /**
   * Returns the number of CPU threads for an update. It is 1 for {@code auto}, which only a run or
   * a job resolves, so that a learner does not depend on its machine.
   */
  public int threads() {
    return threadCount.orElse(1);
  }

  /** Returns empty for {@code auto}, unless a stored run has already resolved it. */
  private static Optional<Integer> readThreadCount(Section root) {
    Setting<Optional<Integer>> setting = Setting.integer(1, 256).orAuto();
    Optional<Integer> threadCount =
        root.getWithPreviousDefault(THREADS_KEY, setting, Optional.empty(), Optional.of(1));
    return threadCount.or(() ->
        root.findStoredValue(THREADS_KEY, setting)
            .flatMap(stored -> root.recordValue(THREADS_KEY, setting, stored)));
  }

  /**
   * A bandit without an environment or a source can learn only from decisions, so it implies the
   * join.
   */
  private static boolean requiresJoin(Section root, Optional<Env> env) {
    // Read first in every case, because the resolved config lists its sections in reading order.
    boolean isBandit = usesAlgorithm(root, "bandit");
    return root.has("join")
        || (env.isEmpty()
            && !root.has(ShadowSettings.KEY)
            && !root.has(StepSourceSettings.KEY)
            && isBandit);
  }

  static boolean usesAlgorithm(Section root, String name) {
    return root.section("algorithm")
        .find("name", Setting.TEXT)
        .filter(name::equalsIgnoreCase)
        .isPresent();
  }

  private static Saves readSaves(Section section) {
    return new Saves(
        section.get("every", POSITIVE_COUNT.orNone(), Optional.empty()),
        section.get("keep", Setting.integer(1, 256), 5));
  }

  private static Actors readActors(
      Section section, boolean hasEnvironment, boolean isShadow, boolean hasSource) {
    int count =
        section.get(
            "count", Setting.integer(0, 1024), hasEnvironment && !isShadow && !hasSource ? 1 : 0);
    if (count > 0 && !hasEnvironment && !isShadow) {
      throw section.error("count", "must be 0, because the config names no env for actors to run");
    }
    Actors actors =
        new Actors(
            count,
            section.get("envs", Setting.integer(1, 1024), 1),
            section.find("hz", Setting.POSITIVE),
            section.find("inference", Setting.TEXT));
    if (actors.envs() > 1 && actors.hz().isPresent()) {
      throw section.error("envs", "must be 1, because actors.hz is set");
    }
    return actors;
  }

  private static Stop readStop(Section section, boolean isShadow) {
    return new Stop(
        // A shadow has no episodes.
        section
            .get("mean_return", Setting.NUMBER.orNone(), Optional.empty())
            .filter(any -> !isShadow),
        section.get("env_steps", POSITIVE_COUNT.orNone(), Optional.empty()),
        section.get("updates", POSITIVE_COUNT.orNone(), Optional.empty()));
  }

  private static TopicSettings readTopics(Section section) {
    return new TopicSettings(
        section.get("prefix", Setting.NAME, TopicSettings.DEFAULT.prefix()),
        section.get("partitions", Setting.integer(1, 1024), TopicSettings.DEFAULT.partitions()),
        section.get(
            "replication_factor",
            Setting.integer(1, Short.MAX_VALUE).orAuto(),
            TopicSettings.DEFAULT.replicationFactor()));
  }

  /** Reads the {@code demonstrations} key of the top-level section {@code root}. */
  public static List<Path> readDemonstrations(Section root) {
    return root.get("demonstrations", Setting.FILE.list(4096), List.of());
  }
}
