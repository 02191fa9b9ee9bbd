package dev.freshet.learning;

import dev.freshet.learning.admission.StalenessConfig;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.Algorithms;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.algorithms.TorchScriptConfig;
import dev.freshet.learning.compute.Mlp;
import dev.freshet.learning.compute.torch.TorchScriptFile;
import dev.freshet.learning.outliers.OutlierConfig;
import dev.freshet.learning.ranking.RankingSettings;
import dev.freshet.learning.replay.ReplayConfig;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.ChunkValidator;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.ConfigFile;
import dev.freshet.schemas.config.JoinSettings;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import dev.freshet.schemas.config.StepSourceSettings;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A complete, validated config.
 *
 * @param general the settings that do not depend on the algorithm
 * @param algorithm the algorithm and its hyperparameters
 * @param replay the replay buffer's settings
 * @param staleness the limits on policy lag
 * @param outliers the protection from extreme values
 * @param yaml the serialized form, with every default and both spaces written out
 * @param explicitYaml {@code yaml} without the keys that took the default for a new run
 * @param values every setting as text, by config key
 * @param immutableSettings the settings that a checkpoint depends on; see {@link
 *     ConfigCompatibility}
 */
public record LearnerConfig(
    Config general,
    Algorithm algorithm,
    ReplayConfig replay,
    StalenessConfig staleness,
    OutlierConfig outliers,
    String yaml,
    String explicitYaml,
    Map<String, String> values,
    Map<String, String> immutableSettings) {
  private static final long MAX_BATCH_ELEMENTS = 1 << 26;
  private static final long MAX_UPDATES_PER_STEP = 1000;

  private static final int MAX_AUTO_THREAD_COUNT = 8;
  private static final int POLICY_HEADER_BYTES = 256 << 10;

  static final String MODULE_FILE_KEY = "algorithm.network.module.file";

  /**
   * Reads and validates a config. Throws {@link InputException} for an invalid value or unknown
   * key.
   *
   * @param root the root section of a config file
   * @param environments provides the spaces of the environment that the config names
   */
  public static LearnerConfig read(Section root, Config.Catalog environments) {
    Config general = Config.read(root, environments);
    Section section = root.section("algorithm");
    String name =
        section.get("name", Setting.oneOf(Algorithms.getNames(), ", or a plugin's with --plugins"));
    Algorithm algorithm = Algorithms.read(name, section, general.spaces());
    CommonSettings common = algorithm.common();
    ReplayConfig replay =
        ReplayConfig.read(
            root,
            common.window(),
            common.batchSize(),
            algorithm.samplesPerInsert(),
            algorithm.usesEachStepOnce());
    StalenessConfig staleness = StalenessConfig.read(root, algorithm);
    OutlierConfig outliers = OutlierConfig.read(root);
    root.rejectUnknownKeys();
    if (replay.experts().capacity() == 0 && !general.demonstrations().isEmpty()) {
      throw root.error(
          "demonstrations",
          "are not supported by algorithm "
              + name
              + "; train bc on them, and pass its policy to --init");
    }
    checkSizeLimits(section, algorithm, general);
    boolean ranksCandidates = algorithm instanceof RankingSettings;
    if (!ranksCandidates && CandidateSpace.fromActionSpace(general.spaces().action()).isPresent()) {
      throw section.error("name", "must be bandit, because the action has candidates");
    }
    if (ranksCandidates && general.join().filter(join -> join.decisions() != null).isPresent()) {
      throw root.section("join")
          .error("decisions", "cannot be used with action.candidates; log rankings with a Decider");
    }
    if (general.join().isPresent()
        && !ranksCandidates
        && (!(general.spaces().action() instanceof Space.Discrete)
            || common.encoding().lstmSize() > 0)) {
      throw root.error("join", "requires a discrete action space and no algorithm.network.memory");
    }
    if (common.window().requiresLogProbs()
        && general.source().filter(source -> !source.hasProbabilities()).isPresent()) {
      throw root.section("source")
          .error("fields", "must map log_prob or probability, which algorithm " + name + " needs");
    }
    if (general.rollout().canary()
        && (general.source().isPresent()
            || general.join().filter(join -> join.decisions() != null).isPresent())) {
      throw root.section("rollout")
          .error(
              "strategy",
              "must be latest, because the records of an existing topic do not name a canary trial");
    }
    if (algorithm.common().encoding().module().isPresent() && general.device().size() > 1) {
      throw root.error("device", "must be one device, because algorithm.network.module is set");
    }
    long maxSamplesPerInsert = MAX_UPDATES_PER_STEP * algorithm.common().batchSize();
    if (replay.samplesPerInsert() > (double) maxSamplesPerInsert) {
      throw root.section("replay")
          .error(
              "samples_per_insert",
              "must be at most "
                  + maxSamplesPerInsert
                  + ", which is "
                  + MAX_UPDATES_PER_STEP
                  + " updates per step");
    }

    Map<String, String> values = root.getFlattenedValues();
    return new LearnerConfig(
        general,
        algorithm,
        replay,
        staleness,
        outliers,
        ConfigFile.toYaml(root),
        ConfigFile.toExplicitYaml(root),
        values,
        ConfigCompatibility.collectImmutableSettings(general, name, algorithm, replay, values));
  }

  /**
   * Parses a config that declares its spaces, such as {@link #yaml}.
   *
   * @param yaml the config text
   * @param overrides {@code KEY=VALUE} assignments, applied in order
   */
  public static LearnerConfig parse(String yaml, String... overrides) {
    return read(ConfigFile.parse("config", yaml, List.of(overrides)), Config.Catalog.NONE);
  }

  /**
   * Parses the resolved config of a stored run. A key that it lacks did not exist when the run
   * began, and takes the value that gives the behavior of that release.
   *
   * @param yaml a {@link #yaml} of this or an earlier release
   * @param overrides {@code KEY=VALUE} assignments, applied in order
   */
  public static LearnerConfig parseStored(String yaml, String... overrides) {
    return read(
        ConfigFile.parse("config", yaml, List.of(overrides)).withStoredValues(Map.of()),
        Config.Catalog.NONE);
  }

  /**
   * Returns this config as the continuation of a stored run. Each key that is new or whose default
   * has changed keeps the run's value, unless this config sets it.
   *
   * @param storedValues the run's {@link #values}; a key that is missing takes its previous default
   */
  public LearnerConfig withStoredValues(Map<String, String> storedValues) {
    return read(
        ConfigFile.parse("config", explicitYaml, List.of()).withStoredValues(storedValues),
        Config.Catalog.NONE);
  }

  /** Returns whether the policy's state may exceed the heap, so the job must use RocksDB. */
  public boolean requiresRocksDb() {
    return replay.onDisk() || general.join().filter(JoinSettings::onDisk).isPresent();
  }

  /**
   * Returns the config text for a job graph. It omits defaults, so that a restored job can keep its
   * checkpoint's values. It omits {@code env_args} and {@code env_wrappers}, which only actors use,
   * and may hold secrets.
   */
  public String toJobYaml() {
    return general.env().isEmpty()
        ? explicitYaml
        : parse(explicitYaml, "env_args={}", "env_wrappers=[]").explicitYaml;
  }

  /**
   * Returns this config with {@code threads: auto} replaced by a count. That is half of {@code
   * processorCount}, because the other processors are often hardware threads of the same cores, and
   * also run the actors and Kafka. Two or three processors give 2.
   *
   * @param processorCount the number of processors that this learner shares with no other
   */
  public LearnerConfig resolveThreadCount(int processorCount) {
    int threadCount =
        processorCount < 2 ? 1 : Math.clamp(processorCount / 2, 2, MAX_AUTO_THREAD_COUNT);
    return general.threadCount().isPresent()
        ? this
        : parse(explicitYaml, Config.THREADS_KEY + "=" + threadCount);
  }

  /**
   * Returns this config with another default for one key.
   *
   * @param key a section and its key, such as {@code staleness.max_lag}
   * @param value the YAML value that the key takes, unless this config sets it
   */
  public LearnerConfig withDefaultValue(String key, String value) {
    String[] names = key.split("\\.", 2);
    return ConfigFile.parse("config", explicitYaml, List.of()).section(names[0]).has(names[1])
        ? this
        : parse(explicitYaml, key + "=" + value);
  }

  /** Returns the TorchScript file that {@code algorithm.network.module} names, if any. */
  public Optional<TorchScriptFile> getTorchScriptFile() {
    return algorithm.common().encoding().module().map(TorchScriptConfig::file);
  }

  /** Returns this config with the path of its TorchScript module replaced by {@code file}. */
  public LearnerConfig withModuleAt(Path file) {
    return parse(explicitYaml, MODULE_FILE_KEY + "='" + file.toString().replace("'", "''") + "'");
  }

  private static void checkSizeLimits(Section section, Algorithm algorithm, Config general) {
    long bytes = estimatePublicationBytes(algorithm, general);
    if (algorithm instanceof RankingSettings) {
      if (bytes > PolicyFile.MAX_BYTES) {
        throw section.error(
            "max_weights",
            "results in publications of up to %d MiB; expected at most %d MiB"
                .formatted(bytes >> 20, PolicyFile.MAX_BYTES >> 20));
      }
      return;
    }
    if (bytes > PolicyFile.MAX_BYTES) {
      throw section
          .section("network")
          .error(
              "hidden",
              "results in a policy file of %d MiB%s, above the weights topic's limit of %d MiB; use smaller layers"
                  .formatted(
                      bytes >> 20,
                      general.rollout().canary() ? " with its canary candidate" : "",
                      PolicyFile.MAX_BYTES >> 20));
    }
    Mlp network = algorithm.policyNetwork();
    long elementsPerSample =
        (long) Math.max(network.inputs(), general.spaces().observation().outputs())
            + network.outputs()
            + network.hidden().stream().mapToInt(n -> n).sum();
    elementsPerSample *= algorithm.common().window().getMaxRowsPerSample();
    if (elementsPerSample * algorithm.common().batchSize() > MAX_BATCH_ELEMENTS) {
      throw section.error(
          "batch_size",
          "must be at most "
              + MAX_BATCH_ELEMENTS / elementsPerSample
              + " for a network of this size");
    }
  }

  private static long estimatePublicationBytes(Algorithm algorithm, Config general) {
    long policyBytes =
        algorithm.getPublishedParameterCount() * Float.BYTES
            + algorithm.common().encoding().getMaxBytes()
            + POLICY_HEADER_BYTES;
    return general.rollout().canary() ? 2 * policyBytes : policyBytes;
  }

  /** Returns an upper bound on the size of the policy file, with any canary candidate. */
  public long estimatePolicyBytes() {
    return estimatePublicationBytes(algorithm, general);
  }

  /** Returns whether {@code algorithm.action_masks} applies to this config, and is false. */
  public boolean ignoresActionMasks() {
    return "false".equals(values.get("algorithm.action_masks"));
  }

  /** Returns the maximum number of steps in the validation set. */
  public int getValidationCapacity() {
    double fraction = algorithm.heldOutShare();
    return (int) Math.max(1, replay.capacity() * fraction / (1 - fraction));
  }

  /** Creates a validator for the chunks that this config's learner accepts. */
  public ChunkValidator createValidator() {
    return new ChunkValidator(general.spaces(), algorithm.common().window().requiresLogProbs());
  }

  /** Returns the {@code source} section, with the bounds of {@code reward}. */
  public Optional<StepSourceSettings> getStepSource() {
    return general
        .source()
        .map(source -> source.withRewardBounds(outliers.minReward(), outliers.maxReward()));
  }

  /** Returns the number of updates that each admitted step allows. */
  public double getUpdatesPerStep() {
    return replay.samplesPerInsert() / algorithm.common().batchSize();
  }
}
