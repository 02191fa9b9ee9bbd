package dev.freshet.runtime.storage;

import dev.freshet.client.Topics;
import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.recordings.log.LogReader;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Config;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Where one policy's steps and weights are stored: in a run directory, or on brokers. Its job need
 * not be running.
 *
 * @param policy the policy's name
 * @param explicitConfig a config that takes precedence over the run directory's
 * @param directory the run directory; empty if the location is on brokers
 * @param liveTopics supplies the topics on a running broker, or throws if there is none
 */
public record PolicyLocation(
    String policy,
    Optional<LearnerConfig> explicitConfig,
    Optional<RunDirectory> directory,
    Supplier<Topics> liveTopics) {
  public Topics getTopics() {
    return liveTopics.get();
  }

  /** Returns the run directory, if there is one and no run is using it. */
  public Optional<RunDirectory> findIdleDirectory() {
    return directory.filter(runDirectory -> !runDirectory.isLocked());
  }

  /**
   * Returns the explicit config, or else the run directory's. It is empty only for a location on
   * brokers.
   */
  public Optional<LearnerConfig> findConfig() {
    if (explicitConfig.isEmpty() && directory.isPresent() && !directory.get().isInitialized()) {
      throw new InputException(
          directory.get()
              + " is not a run directory; set --config, or name a job with --kafka HOSTS --policy NAME");
    }
    return explicitConfig.or(() -> directory.map(RunDirectory::readLearnerConfig));
  }

  /** Returns the policy name on this policy's steps, which differs if its config is a shadow's. */
  public String resolveSourcePolicy() {
    return findConfig()
        .map(LearnerConfig::general)
        .filter(config -> config.policy().equals(policy))
        .map(Config::getSourcePolicy)
        .orElse(policy);
  }

  /** Returns the spaces of the config, or else those of the latest published weights. */
  public Spaces resolveSpaces() {
    return findConfig()
        .map(config -> config.general().spaces())
        .or(() -> fetchLatestWeights().map(file -> file.description().spaces()))
        .orElseThrow(() ->
            new InputException(
                "no job has published policy "
                    + InputException.quote(policy)
                    + " on these brokers; check its name, or give its spaces with --config"));
  }

  /** Reads the latest weights from the running broker, without any canary candidate. */
  Optional<PolicyFile> fetchLatestWeights() {
    Topics topics = getTopics();
    try (LogReader log = new LogReader.BrokerAddress(topics.kafka()).open()) {
      return log.getOffsetRanges(topics.weights()).isEmpty()
          ? Optional.empty()
          : WeightsSubscriber.readStablePolicy(topics, policy);
    }
  }
}
