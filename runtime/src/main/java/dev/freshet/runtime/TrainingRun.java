package dev.freshet.runtime;

import dev.freshet.client.Topics;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.recordings.transfer.DemonstrationFiles;
import dev.freshet.runtime.storage.LockedRunDirectory;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import java.util.List;
import java.util.Optional;
import org.apache.flink.runtime.jobgraph.JobGraph;

/**
 * Online training in this JVM, as {@code freshet train} does it: runs Kafka, Flink and the config's
 * actors until a {@code stop} condition holds or the run is cancelled.
 */
public final class TrainingRun extends LocalRun {
  private TrainingRun(RunContext context, RunDirectory directory, Task<RunSummary> task) {
    super(context, directory, task);
  }

  /**
   * Validates the inputs, locks the output directory, and starts or resumes training in the
   * background.
   *
   * @param config the config, from {@link ConfigLoader}
   * @param options the output directory, brokers and listener
   * @throws InputException if an input is invalid, or the output directory is locked or
   *     incompatible
   */
  public static TrainingRun start(LearnerConfig config, RunOptions options) {
    if (config.general().isShadow() && options.bootstrapServers.isEmpty()) {
      throw new InputException(
          "policy %s is a shadow of %s, whose steps are on other brokers; name them with --kafka HOST:PORT, or train on a finished run with \"freshet replay\""
              .formatted(config.general().policy(), config.general().getSourcePolicy()));
    }
    List<String> existingTopics = config.general().getExistingTopics();
    if (!existingTopics.isEmpty() && options.bootstrapServers.isEmpty()) {
      throw new InputException(
          "the config reads topic %s, which is on other brokers; name them with --kafka HOST:PORT"
              .formatted(existingTopics.getFirst()));
    }
    RunDirectory directory =
        options.outputDirectory.orElse(RunDirectory.getDefault(config.general().policy()));
    RunContext requested = new RunContext(config, options);

    Optional<InitialDataset> dataset = InitialDataset.find(requested, directory);
    RunContext context =
        requested
            .withConfig(dataset.map(found -> found.reserveCapacity(config)).orElse(config))
            .continueStoredRun(directory)
            .withResolvedThreadCount();
    context.checkResources(List.of(context.config));
    Optional<PolicyFile> initialPolicy = context.readInitialPolicy();

    if (directory.isOfflineRun()) {
      throw new InputException(
          directory
              + " holds an offline run; to continue from its policy, choose another --out, with --init "
              + directory);
    }
    DemonstrationFiles demonstrations = validateDemonstrations(context, directory, dataset);
    return new TrainingRun(
        context, directory, locked -> executeRun(context, locked, initialPolicy, demonstrations));
  }

  private static DemonstrationFiles validateDemonstrations(
      RunContext context, RunDirectory directory, Optional<InitialDataset> dataset) {
    LearnerConfig config = context.config;
    DemonstrationFiles demonstrations =
        dataset
            .map(InitialDataset::demonstrations)
            .orElseGet(
                () -> DemonstrationFiles.fromConfig(config.general(), context.options.encoding));
    if (directory.isInitialized() && directory.hasLearnerState()) {
      demonstrations =
          demonstrations.withoutDeletedImports(
              DemonstrationFiles.fromConfig(directory.readConfig()));
    }
    demonstrations.validateFiles(config.replay().experts().capacity());
    return demonstrations;
  }

  private static RunSummary executeRun(
      RunContext context,
      LockedRunDirectory directory,
      Optional<PolicyFile> initialPolicy,
      DemonstrationFiles demonstrations)
      throws Exception {
    RunOptions options = context.options;
    if (options.bootstrapServers.isPresent()) {
      directory.checkExternalBrokersAllowed();
    } else if (!options.acceptDataLoss) {
      directory.checkEmbeddedLogExists();
    }
    Optional<byte[]> initialWeights =
        directory.storeInitialPolicy(initialPolicy, /* isOptionalOnResume= */ true);
    context.listener.onMessage(
        (directory.files.hasLearnerState() ? "resuming " : "starting ") + directory.files);
    try (EmbeddedCluster cluster = new EmbeddedCluster(context, directory, 1)) {
      Topics topics = cluster.connectToKafka();
      JobGraph graph =
          cluster.buildJobGraph(context.config, topics, initialWeights, Optional.empty());
      try (TrainingDriver driver = new TrainingDriver(context, directory, topics)) {
        demonstrations.importToTopic(topics);
        return cluster.runJob(graph, topics, driver);
      }
    }
  }
}
