package dev.freshet.learning.control;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.learning.ConfigCompatibility;
import dev.freshet.learning.LearnerComponents;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.replay.SampleSpec;
import dev.freshet.learning.replay.storage.PageFile;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.EvaluationSettings;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.regex.Pattern;

/**
 * The base config, the overrides from {@code set} commands, and the components built from both. An
 * override survives a restore, unless the base config has since changed the same key.
 */
public final class ConfigOverrides implements Saveable, AutoCloseable {
  /** The name of the checkpoint section that records the settings. */
  public static final String SETTINGS_SECTION = StoredSettings.SECTION;

  /** Persisted in checkpoints; do not change. */
  private static final String REPLACED_CONFIG_SECTION = "resumed";

  private static final Pattern OVERRIDABLE_KEYS =
      Pattern.compile("(algorithm|replay|staleness|weights|saves|rollout)\\..*");

  /**
   * Changing one of these could exceed the heap, evict steps, or name a module that is not
   * deployed.
   */
  private static final Pattern SIZING_KEYS =
      Pattern.compile(
          "replay\\.(capacity|expert_capacity|storage)|algorithm\\.(network\\..*|max_weights)");

  /**
   * Shared across rebuilds of the components, so that a new replay buffer reuses the pages on disk.
   */
  private final PageFile pageFile;

  private LearnerConfig baseConfig;

  /** Whether {@link #replaceBaseConfig} has replaced the constructor's config. */
  private boolean baseConfigReplaced;

  private final Map<String, String> overrides = new TreeMap<>();
  private LearnerComponents components;

  public ConfigOverrides(LearnerConfig baseConfig, Path tempDirectory) {
    this.baseConfig = baseConfig;
    pageFile =
        new PageFile(
            tempDirectory, baseConfig.general().spaces(), baseConfig.algorithm().common().window());
    components = LearnerComponents.fromConfig(baseConfig, pageFile);
  }

  public LearnerComponents getLearnerComponents() {
    return components;
  }

  public Map<String, String> getOverrides() {
    return Map.copyOf(overrides);
  }

  /** Applies {@code KEY=VALUE}, or throws {@link InputException} and changes nothing. */
  void applyOverride(String assignment) {
    String assignedKey = assignment.split("=", 2)[0];
    if (SIZING_KEYS.matcher(assignedKey).matches()
        && !baseConfig.immutableSettings().containsKey(assignedKey)) {
      throw createRestartRequiredError(assignedKey);
    }
    applyConfig(assignedKey, () -> parseWithAssignment(assignment));
  }

  /**
   * Switches to the config from {@code parser}, in which {@code assignedKey} has changed, or throws
   * {@link InputException} and changes nothing.
   */
  void applyConfig(String assignedKey, Supplier<LearnerConfig> parser) {
    try {
      LearnerConfig newConfig = parser.get();
      Map<String, String> newOverrides = validateOverrides(assignedKey, newConfig);
      components = components.reconfigure(newConfig);
      overrides.clear();
      overrides.putAll(newOverrides);
    } catch (IllegalArgumentException e) {
      // From a plugin's argument check. Failing the job would not help: it would read the same
      // command again after each restart.
      throw new InputException(
          "the algorithm rejected the value of " + assignedKey + ": " + e.getMessage(), e);
    }
  }

  private LearnerConfig parseWithAssignment(String assignment) {
    try {
      return LearnerConfig.parseStored(components.config().yaml(), assignment);
    } catch (InputException e) {
      // Removes the location prefix, which refers to generated YAML that the user has not seen.
      throw new InputException(
          String.valueOf(e.getMessage())
              .replaceFirst("^(config:\\d+|--set " + Pattern.quote(assignment) + "): ", ""),
          e);
    }
  }

  /**
   * Returns the settings in which {@code newConfig} differs from the base config. Throws {@link
   * InputException} if a running learner cannot apply them.
   */
  private Map<String, String> validateOverrides(String assignedKey, LearnerConfig newConfig) {
    ConfigCompatibility.checkResumable(newConfig, baseConfig.immutableSettings());
    Map<String, String> changed = new TreeMap<>(newConfig.values());
    changed.entrySet().removeAll(baseConfig.values().entrySet());
    for (String key : changed.keySet()) {
      if (!OVERRIDABLE_KEYS.matcher(key).matches() || SIZING_KEYS.matcher(key).matches()) {
        throw createRestartRequiredError(key);
      }
    }
    SampleSpec current = components.config().algorithm().common().window();
    SampleSpec requested = newConfig.algorithm().common().window();
    if (requested.requiresLogProbs() != current.requiresLogProbs()
        || requested.getStateSize() != current.getStateSize()) {
      throw new InputException(
          assignedKey + " changes the columns that the replay buffer stores; start a new run");
    }
    return changed;
  }

  /** Replaces the base config, with the same result as a restore under {@code yaml}. */
  public void replaceBaseConfig(String yaml) {
    Snapshot state = new Snapshot();
    saveState(state);
    writeBaseConfig(state, yaml);
    restoreState(state);
  }

  private static void writeBaseConfig(Snapshot snapshot, String yaml) {
    snapshot.writeSection(
        REPLACED_CONFIG_SECTION, 1, out -> Snapshot.writeBytes(out, yaml.getBytes(UTF_8)));
  }

  private static InputException createRestartRequiredError(String key) {
    return new InputException(
        key + " cannot change in a live job; change it in the config file and restart the run");
  }

  private void rebuildComponents(LearnerConfig config) {
    LearnerComponents previous = components;
    components = LearnerComponents.fromConfig(config, pageFile);
    previous.model().close();
  }

  @Override
  public void saveState(Snapshot snapshot) {
    Map<String, String> baseValues = new TreeMap<>(baseConfig.values());
    baseValues
        .keySet()
        .removeIf(key ->
            !ConfigCompatibility.affectsLearning(key)
                && !overrides.containsKey(key)
                && !key.equals(Config.THREADS_KEY)
                && !key.startsWith(EvaluationSettings.KEY + "."));
    // The state is the same for each kind of storage.
    baseValues.remove("replay.storage");
    new StoredSettings(baseConfig.immutableSettings(), overrides, baseValues).writeTo(snapshot);
    if (baseConfigReplaced) {
      writeBaseConfig(snapshot, baseConfig.yaml());
    }
    components.saveState(snapshot);
  }

  /**
   * Returns {@code config} as the continuation of the run in {@code snapshot}. See {@link
   * LearnerConfig#withStoredValues}.
   */
  public static LearnerConfig inheritStoredValues(LearnerConfig config, Snapshot snapshot) {
    return StoredSettings.readFrom(snapshot).continueWith(config);
  }

  /**
   * Throws {@link InputException} if a learner with {@code config} would reject a checkpoint.
   *
   * @param settingsSection the checkpoint's section named {@link #SETTINGS_SECTION}
   */
  public static void checkRestorable(LearnerConfig config, byte[] settingsSection) {
    Snapshot snapshot = new Snapshot();
    snapshot.sections().put(SETTINGS_SECTION, settingsSection);
    StoredSettings stored = StoredSettings.readFrom(snapshot);
    LearnerConfig continued = stored.continueWith(config);
    applyOverrides(continued, stored.getRetainedOverrides(continued));
  }

  private static LearnerConfig applyOverrides(LearnerConfig config, Map<String, String> overrides) {
    return LearnerConfig.parseStored(
        config.yaml(),
        overrides.entrySet().stream()
            .map(s -> s.getKey() + "=" + s.getValue())
            .toArray(String[]::new));
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    baseConfigReplaced = snapshot.sections().containsKey(REPLACED_CONFIG_SECTION);
    if (baseConfigReplaced) {
      snapshot.readSection(
          REPLACED_CONFIG_SECTION,
          1,
          in -> baseConfig = LearnerConfig.parseStored(new String(Snapshot.readBytes(in), UTF_8)));
    }
    LearnerConfig requestedConfig = baseConfig;
    StoredSettings stored = StoredSettings.readFrom(snapshot);
    baseConfig = stored.continueWith(requestedConfig);
    overrides.putAll(stored.getRetainedOverrides(baseConfig));
    if (baseConfigReplaced
        || !overrides.isEmpty()
        || !baseConfig.values().equals(requestedConfig.values())) {
      rebuildComponents(applyOverrides(baseConfig, overrides));
    }
    components.restoreState(snapshot);
  }

  @Override
  public void close() {
    components.model().close();
    pageFile.close();
  }
}
