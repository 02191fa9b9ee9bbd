package dev.freshet.cli.options;

import dev.freshet.client.Topics;
import dev.freshet.cluster.KafkaOptions;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import java.util.Optional;
import java.util.function.Supplier;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/**
 * The options that identify a live job: by its brokers, or by the run directory of an active {@code
 * train}.
 */
public final class JobOptions {
  @Option(names = "--kafka", paramLabel = "HOSTS", description = "The Kafka brokers, as HOST:PORT.")
  public Optional<String> bootstrapServers = Optional.empty();

  public @Mixin KafkaOptions kafka = new KafkaOptions();

  @Option(names = "--policy", paramLabel = "NAME", description = "The config's policy.")
  public Optional<String> policy = Optional.empty();

  @Option(
      names = "--prefix",
      paramLabel = "NAME",
      description = "The config's topics.prefix (default: freshet).")
  Optional<String> prefix = Optional.empty();

  @Option(
      names = "--out",
      paramLabel = "DIR",
      description =
          "A run directory, instead of --kafka, --policy and --prefix (default: runs/<policy>).")
  public Optional<RunDirectory> runDirectory = Optional.empty();

  public Topics resolveTopics() {
    return findRunDirectory()
        .map(directory -> directory.resolveLiveTopics(kafka))
        .orElseGet(() -> resolveBrokerTopics(readRunConfig()));
  }

  /** Returns the directory that identifies the job, or empty if {@code --kafka} does. */
  public Optional<RunDirectory> findRunDirectory() {
    return bootstrapServers.isPresent()
        ? Optional.empty()
        : runDirectory.or(() ->
            Optional.of(
                RunDirectory.getDefault(
                    policy.orElseThrow(JobOptions::createMissingJobException))));
  }

  /**
   * Returns the topics on the brokers of {@code --kafka}. {@code config} supplies the prefix if
   * {@code --prefix} is not set.
   */
  Topics resolveBrokerTopics(Optional<Config> config) {
    return new Topics(
        kafka.createClientFactory(bootstrapServers.orElseThrow()),
        prefix
            .or(() -> config.map(c -> c.topics().prefix()))
            .orElse(Config.TopicSettings.DEFAULT.prefix()));
  }

  public String resolvePolicy() {
    return resolvePolicy(this::readRunConfig);
  }

  String resolvePolicy(Supplier<Optional<Config>> config) {
    return policy
        .or(() -> config.get().map(Config::policy))
        .orElseThrow(() ->
            bootstrapServers.isPresent()
                ? new InputException("name the policy with --policy NAME")
                : createMissingJobException());
  }

  private Optional<Config> readRunConfig() {
    return runDirectory.map(RunDirectory::readConfig);
  }

  private static InputException createMissingJobException() {
    return new InputException(
        "name the job with --kafka HOSTS --policy NAME, or with its run directory, --out DIR");
  }
}
