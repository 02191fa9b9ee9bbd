package dev.freshet.runtime;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.recordings.playback.RecordingPlayback;
import dev.freshet.runtime.storage.SourceManifest;
import dev.freshet.schemas.config.Config;
import java.util.List;
import java.util.Optional;

/**
 * The validated input of an offline run.
 *
 * @param config the config that the run directory stores
 * @param initialConfig the config that the learner starts with; a reproduction applies later
 *     changes from the journal
 * @param initialPolicy the initial weights, if not random
 * @param playback the records that the job reads instead of the transitions topic
 * @param manifest identifies those records, for resuming
 * @param expectedPolicy the final policy file of the run being reproduced, if it has finished
 */
record OfflinePlan(
    LearnerConfig config,
    LearnerConfig initialConfig,
    Optional<PolicyFile> initialPolicy,
    RecordingPlayback playback,
    SourceManifest manifest,
    Optional<byte[]> expectedPolicy) {
  /** Returns the plan in which each of {@code configs} learns from this input. */
  OfflinePlan withPolicies(List<Config> configs) {
    return new OfflinePlan(
        config,
        initialConfig,
        initialPolicy,
        playback.withPolicies(configs),
        manifest,
        expectedPolicy);
  }

  OfflinePlan withConfig(LearnerConfig newConfig) {
    return new OfflinePlan(newConfig, newConfig, initialPolicy, playback, manifest, expectedPolicy);
  }

  boolean isReproduction() {
    return manifest.journal() != null;
  }

  long getStepCount() {
    return playback.digest().steps();
  }
}
