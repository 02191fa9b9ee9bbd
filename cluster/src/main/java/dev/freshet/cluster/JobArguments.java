package dev.freshet.cluster;

import dev.freshet.learning.LearnerConfig;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The command-line arguments of a job, shared by {@code freshet submit} and {@link JobMain}. None
 * of them is a secret.
 */
public final class JobArguments {
  @Parameters(paramLabel = "CONFIG", arity = "1..*", description = "A YAML file for each policy.")
  private List<Path> configFiles = List.of();

  @Mixin private ConfigOverrideOptions overrides = new ConfigOverrideOptions();

  @Option(
      names = "--kafka",
      required = true,
      paramLabel = "HOSTS",
      description = "The Kafka brokers, as HOST:PORT.")
  private String bootstrapServers = "";

  @Mixin private KafkaOptions kafka = new KafkaOptions();

  @Option(
      names = "--kafka-variables-on-cluster",
      description =
          "The cluster's processes have the same FRESHET_KAFKA_* variables, so keep their secrets out of the job graph.")
  private boolean kafkaVariablesOnCluster;

  @Option(
      names = "--checkpoints",
      paramLabel = "URI",
      description =
          "A checkpoint directory that the whole cluster can write (default: its execution.checkpointing.dir).")
  private Optional<String> checkpointDirectory = Optional.empty();

  @Option(
      names = "--saves",
      paramLabel = "URI",
      description =
          "The directory of saved model versions (default: saves/<prefix> in the checkpoint directory).")
  private Optional<String> savedModelDirectory = Optional.empty();

  @Option(
      names = "--parallelism",
      paramLabel = "N",
      description = "The number of subtasks that share the policies (default: the cluster's).")
  private Optional<Integer> parallelism = Optional.empty();

  @Option(
      names = "--from-savepoint",
      paramLabel = "URI",
      description =
          "Restore from this savepoint or checkpoint. A policy that it lacks is added, and one with no config is removed.")
  private Optional<String> savepoint = Optional.empty();

  @Option(
      names = "--resume",
      description =
          "Restore from the latest checkpoint under --checkpoints, if there is one. This process must be able to list that directory.")
  private boolean resume;

  @Option(
      names = "--init",
      paramLabel = "POLICY=FILE",
      description = "Initialize a new policy with the weights of a policy file. May be repeated.")
  private Map<String, Path> initialPolicies = new HashMap<>();

  @Option(
      names = "--start-over",
      description = "Let a new learner replace the weights that an earlier job published.")
  private boolean startOver;

  @Option(
      names = "--accept-data-loss",
      description =
          "Continue even if records that the savepoint needs have been deleted, and count them as lost.")
  private boolean acceptDataLoss;

  public List<LearnerConfig> readConfigs() {
    return configFiles.stream().map(overrides::readConfig).toList();
  }

  /** Returns a builder that holds every argument except the configs. */
  public ClusterJobOptions.Builder toOptionsBuilder() {
    ClusterJobOptions.Builder builder =
        ClusterJobOptions.builder(bootstrapServers)
            .kafkaClients(kafka)
            .kafkaVariablesOnCluster(kafkaVariablesOnCluster)
            .resume(resume)
            .startOver(startOver)
            .acceptDataLoss(acceptDataLoss);
    checkpointDirectory.ifPresent(builder::checkpointDirectory);
    savedModelDirectory.ifPresent(builder::savedModelDirectory);
    parallelism.ifPresent(builder::parallelism);
    savepoint.ifPresent(builder::savepoint);
    initialPolicies.forEach(builder::initialPolicy);
    return builder;
  }
}
