package dev.freshet.runtime.storage;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import dev.freshet.learning.ConfigCompatibility;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** Decides whether a run with a given config may use a directory. Changes nothing. */
record ResumeValidator(RunDirectory files) {
  /** The immutable settings on which stored transitions depend. */
  private static final Set<String> TRANSITION_KEYS =
      Set.of("policy", "observation", "action", "topics.prefix");

  /** Throws {@link InputException} if the directory holds files that {@code config} cannot use. */
  void checkUsable(LearnerConfig config) {
    if (!files.hasBeenLocked()) {
      checkNothingOverwritten();
    } else if (files.isInitialized()) {
      checkResumable(config);
    }
  }

  private void checkNothingOverwritten() {
    for (Path reservedPath :
        List.of(
            files.getConfigFile(),
            files.getPolicyFile(),
            files.getBestPolicyFile(),
            files.getInitialPolicyFile(),
            files.getModuleFile(),
            files.getManifestFile(),
            files.getSweepFile(),
            files.getSummaryFile(),
            files.getReportFile(),
            files.getHistoryFile(),
            files.getKafkaDirectory(),
            files.getCheckpointDirectory(),
            files.getSavedModelDirectory(),
            files.getTemporaryDirectory())) {
      if (Files.exists(reservedPath)) {
        throw new InputException(
            files
                + " is not a run directory, and a run would overwrite "
                + reservedPath
                + "; choose another --out");
      }
    }
  }

  private void checkResumable(LearnerConfig config) {
    LearnerConfig storedConfig = files.readLearnerConfig();
    boolean hasCheckpoint = files.hasLearnerState();
    Map<String, String> immutableSettings = new HashMap<>(storedConfig.immutableSettings());
    if (!hasCheckpoint) {
      // The directory holds only transitions, on which any algorithm can train.
      immutableSettings.keySet().retainAll(TRANSITION_KEYS);
      config.immutableSettings().forEach(immutableSettings::putIfAbsent);
    }
    try {
      // Flink's two state backends cannot read each other's checkpoints.
      if (hasCheckpoint && storedConfig.replay().onDisk() != config.replay().onDisk()) {
        throw new InputException("replay.storage cannot change");
      }
      if (hasCheckpoint && storedConfig.requiresRocksDb() != config.requiresRocksDb()) {
        throw new InputException("join.storage cannot change");
      }
      ConfigCompatibility.checkResumable(config, immutableSettings);
      if (hasCheckpoint) {
        checkSameSeed(config.general(), storedConfig.general());
        checkChangesTakeEffect(config, storedConfig);
      }
    } catch (InputException e) {
      throw new InputException(describeResumeError(String.valueOf(e.getMessage())), e);
    }
  }

  String describeResumeError(String reason) {
    return "cannot resume " + files + ": " + reason + "; for a new run, choose another --out";
  }

  private static void checkSameSeed(Config general, Config stored) {
    if (general.seed() != stored.seed()) {
      throw new InputException(
          "seed is " + general.seed() + ", but the run began with " + stored.seed());
    }
  }

  /** A run that has met its stop condition would report its old result under the new settings. */
  private void checkChangesTakeEffect(LearnerConfig config, LearnerConfig stored) {
    Optional<String> changedKey = ConfigCompatibility.findLearningDifference(config, stored);
    if (changedKey.isPresent()
        && hasMetStopCondition(config.general().stop(), stored.general().stop())) {
      throw new InputException(
          "it has met its stop condition, so a change to "
              + changedKey.get()
              + " would have no effect unless that condition is raised too");
    }
  }

  private boolean hasMetStopCondition(Config.Stop stop, Config.Stop storedStop) {
    JsonNode summary = files.readSummary().orElse(MissingNode.getInstance());
    return (summary.path("solved").asBoolean() && stop.meanReturn().equals(storedStop.meanReturn()))
        || summary.path("env_steps").asLong() >= stop.envSteps().orElse(Long.MAX_VALUE)
        || summary.path("updates").asLong() >= stop.updates().orElse(Long.MAX_VALUE);
  }
}
