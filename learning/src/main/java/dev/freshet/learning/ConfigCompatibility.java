package dev.freshet.learning;

import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.compute.nn.Activation;
import dev.freshet.learning.replay.ReplayConfig;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Decides whether one config can resume a checkpoint of another, or reproduce its results. */
public final class ConfigCompatibility {
  // Checkpoints store these six strings, and restore compares them. Although they read like
  // message text, rewording one rejects every existing checkpoint that contains it.
  private static final String PERSISTED_REPLAY_KEY = "the replay";
  private static final String PERSISTED_QUEUE = "a queue";
  private static final String PERSISTED_SAMPLED_WITH_MAX_AGE = "sampled, with staleness.max_age";
  private static final String PERSISTED_SAMPLED_WITHOUT_MAX_AGE =
      "sampled, with no staleness.max_age";
  private static final String PERSISTED_JOIN_DELAY_KEY = "join.window with join.grace";
  private static final String PERSISTED_ABSENT = "none";

  /** Omitted from the immutable settings for ReLU, as in checkpoints that predate this key. */
  private static final String ACTIVATION_KEY = "algorithm.network.activation";

  private static final Pattern ENCODER_KEYS =
      Pattern.compile("algorithm\\.network\\.(encoder\\..*|module\\.(sha256|features|frozen))");
  private static final Pattern LEARNING_KEYS =
      Pattern.compile(
          "policy|shadow_of|seed|(observation|action|algorithm|replay|reward|staleness|saves|rollout)\\..*");

  private ConfigCompatibility() {}

  /**
   * Returns the value of {@link LearnerConfig#immutableSettings}. Its keys, its values (including
   * {@code Space.toString()}) and their order are persisted in checkpoints.
   */
  static Map<String, String> collectImmutableSettings(
      Config general,
      String algorithmName,
      Algorithm algorithm,
      ReplayConfig replay,
      Map<String, String> values) {
    CommonSettings common = algorithm.common();
    Map<String, String> settings = new LinkedHashMap<>();
    settings.put("policy", general.policy());
    general.shadowOf().ifPresent(source -> settings.put("shadow_of", source));
    settings.put("algorithm.name", algorithmName);
    settings.put("observation", general.spaces().observation().toString());
    settings.put("action", general.spaces().action().toString());
    settings.put("algorithm.network.hidden", common.hidden().toString());
    if (common.activation() != Activation.RELU) {
      settings.put(ACTIVATION_KEY, common.activation().getConfigName());
    }
    settings.put("algorithm.normalize_observations", String.valueOf(common.encoding().normalize()));
    Map<String, String> encoderSettings = new TreeMap<>(values);
    encoderSettings.keySet().removeIf(ENCODER_KEYS.asMatchPredicate().negate());
    settings.putAll(encoderSettings);
    int lstmSize = common.encoding().lstmSize();
    settings.put(
        "algorithm.network.memory", lstmSize == 0 ? PERSISTED_ABSENT : String.valueOf(lstmSize));
    settings.put(PERSISTED_REPLAY_KEY, describeReplayType(replay));
    new TreeMap<>(algorithm.shape()).forEach((key, value) -> settings.put(key, value.toString()));
    settings.put("topics.prefix", general.topics().prefix());
    general
        .join()
        .ifPresent(join ->
            settings.put(PERSISTED_JOIN_DELAY_KEY, join.getFinalizationDelayMillis() + "ms"));
    // The checkpointed offsets, pending decisions and open episodes belong to these topics.
    for (String key : List.of("join.decisions.topic", "join.rewards.topic", "source.topic")) {
      if (!general.isShadow() && values.containsKey(key)) {
        settings.put(key, values.get(key));
      }
    }
    return settings;
  }

  private static String describeReplayType(ReplayConfig replay) {
    if (replay.queue().isPresent()) {
      return PERSISTED_QUEUE;
    }
    return replay.tracksItems()
        ? PERSISTED_SAMPLED_WITH_MAX_AGE
        : PERSISTED_SAMPLED_WITHOUT_MAX_AGE;
  }

  /**
   * Throws an {@link InputException} that names the first immutable setting that differs.
   *
   * @param config the config to resume under
   * @param stored the {@link LearnerConfig#immutableSettings} that the run began with
   */
  public static void checkResumable(LearnerConfig config, Map<String, String> stored) {
    Map<String, String> current = config.immutableSettings();
    for (String key : getKeysOfBoth(current, stored)) {
      String absentValue =
          key.equals(ACTIVATION_KEY) ? Activation.RELU.getConfigName() : PERSISTED_ABSENT;
      String currentValue = current.getOrDefault(key, absentValue);
      String storedValue = stored.getOrDefault(key, absentValue);
      // A join can be neither added nor removed, but its window and grace may change.
      boolean isMutable =
          key.equals(PERSISTED_JOIN_DELAY_KEY)
              && current.containsKey(key)
              && stored.containsKey(key);
      if (!isMutable && !currentValue.equals(storedValue)) {
        throw new InputException(
            "%s is %s, but the run began with %s, and this setting is immutable"
                .formatted(key, currentValue, storedValue));
      }
    }
  }

  /**
   * Returns the first config key whose difference would make two learners reach different states
   * from the same input, or empty if there is none.
   *
   * @param config one learner's config
   * @param other the other learner's config
   */
  public static Optional<String> findLearningDifference(LearnerConfig config, LearnerConfig other) {
    for (String key : getKeysOfBoth(config.values(), other.values())) {
      if (affectsLearning(key)
          && !Objects.equals(config.values().get(key), other.values().get(key))) {
        return Optional.of(key);
      }
    }
    return getDemonstrationFileNames(config).equals(getDemonstrationFileNames(other))
        ? Optional.empty()
        : Optional.of("demonstrations");
  }

  /** Returns whether the value of config key {@code key} affects what the learner computes. */
  public static boolean affectsLearning(String key) {
    // A module is identified by its sha256 key, not by its path or the size estimated from it.
    return LEARNING_KEYS.matcher(key).matches()
        && !key.equals(LearnerConfig.MODULE_FILE_KEY)
        && !key.equals("algorithm.network.module.trained_bytes");
  }

  /** Omits the directories, because the project may have been moved. */
  private static List<Path> getDemonstrationFileNames(LearnerConfig config) {
    return config.general().demonstrations().stream().map(Path::getFileName).toList();
  }

  private static List<String> getKeysOfBoth(Map<String, String> first, Map<String, String> second) {
    return Stream.concat(first.keySet().stream(), second.keySet().stream()).distinct().toList();
  }
}
