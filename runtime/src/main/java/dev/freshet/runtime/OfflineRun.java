package dev.freshet.runtime;

import static java.util.Objects.requireNonNull;

import dev.freshet.client.Topics;
import dev.freshet.learning.ConfigCompatibility;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.runtime.storage.LockedRunDirectory;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.storage.SourceManifest;
import dev.freshet.schemas.InputException;
import java.nio.file.Files;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.apache.flink.runtime.jobgraph.JobGraph;

/**
 * Offline training in this JVM, as {@code freshet replay} does it: trains on recorded steps, with
 * no actors. If the source is a whole run directory and the config is that run's, the run is
 * re-executed deterministically from its journal, which reproduces its policy.
 */
public final class OfflineRun extends LocalRun {
  private OfflineRun(RunContext context, RunDirectory directory, Task<RunSummary> task) {
    super(context, directory, task);
  }

  /**
   * Validates the inputs, which reads the whole source, locks the output directory, and starts or
   * resumes training in the background.
   *
   * @param config the config, from {@link ConfigLoader}
   * @param source the steps to train on
   * @param options the output directory and listener. If the default directory holds an online run,
   *     {@code runs/<policy>-replay} is used. The options of a training run's broker must not be
   *     set.
   * @throws InputException if an input is invalid, or the output directory is locked or
   *     incompatible
   */
  public static OfflineRun start(LearnerConfig config, OfflineSource source, RunOptions options) {
    RunContext requested = new RunContext(config, options);
    options.checkNoBrokerOptions(/* allowsDataLoss= */ false);
    RunDirectory directory = resolveOutputDirectory(requested);
    RunContext context = requested.continueStoredRun(directory);
    context.checkResources(List.of(context.config));
    OfflinePlan plan = planRun(context, directory, source);
    return new OfflineRun(context, directory, locked -> executeRun(context, locked, plan));
  }

  /** Validates {@code source}, and checks that it is the one with which {@code directory} began. */
  static OfflinePlan planRun(RunContext context, RunDirectory directory, OfflineSource source) {
    Optional<SourceManifest> previous = SourceManifest.readFrom(directory);
    OfflinePlan plan =
        new OfflinePlanner(
                context,
                keepStoredMaxLag(context.config, directory),
                source,
                // A sweep has a summary even if it is unfinished, and so always keeps its offsets.
                previous.filter(
                    _ -> directory.isSweep() || !Files.exists(directory.getSummaryFile())))
            .createPlan();
    previous.ifPresent(
        manifest -> checkResumable(directory, manifest, plan.manifest(), plan.config()));
    return plan;
  }

  private static LearnerConfig keepStoredMaxLag(LearnerConfig config, RunDirectory directory) {
    return directory.hasRun()
        ? config.withDefaultValue(
            OfflinePlanner.MAX_LAG_KEY,
            requireNonNull(directory.readLearnerConfig().values().get(OfflinePlanner.MAX_LAG_KEY)))
        : config;
  }

  private static RunDirectory resolveOutputDirectory(RunContext context) {
    RunDirectory defaultDirectory = RunDirectory.getDefault(context.getPolicy());
    RunDirectory directory =
        context.options.outputDirectory.orElse(
            defaultDirectory.isOnlineRun()
                ? RunDirectory.getDefault(context.getPolicy() + "-replay")
                : defaultDirectory);
    if (directory.isOnlineRun() || (directory.isLocked() && !directory.isOfflineRun())) {
      throw new InputException(
          directory
              + " holds a run of \"freshet train\", which an offline run must not change; choose another --out");
    }
    return directory;
  }

  private static void checkResumable(
      RunDirectory directory,
      SourceManifest previous,
      SourceManifest current,
      LearnerConfig config) {
    Optional<String> configChange =
        directory.isInitialized()
            ? ConfigCompatibility.findLearningDifference(config, directory.readLearnerConfig())
                .map(key -> "that replay began with another " + key)
            : Optional.empty();
    Optional<String> change = configChange.or(() -> findInputChange(previous, current));
    if (change.isPresent()) {
      throw new InputException(
          "cannot resume "
              + directory
              + ": "
              + change.get()
              + "; for a new run, choose another --out");
    }
  }

  private static Optional<String> findInputChange(SourceManifest previous, SourceManifest current) {
    if (previous.read().equals(current.read())) {
      return Optional.empty();
    }
    if (previous.matchesRequest(current.source(), current.range())
        && previous.policy().equals(current.policy())) {
      return Optional.of(previous.source() + " has changed since that replay began");
    }
    return Optional.of(
        "that replay began with the steps of "
            + InputException.quote(previous.policy())
            + " in "
            + (previous.source() + " " + previous.range()).strip());
  }

  private static RunSummary executeRun(
      RunContext context, LockedRunDirectory directory, OfflinePlan plan) throws Exception {
    Optional<byte[]> initialWeights =
        directory.storeInitialPolicy(plan.initialPolicy(), /* isOptionalOnResume= */ false);
    directory.writeManifest(plan.manifest());
    context.listener.onMessage(
        String.format(
            Locale.ROOT,
            "%s %s: %s %,d steps of %s",
            directory.files.hasCheckpoint() ? "resuming" : "starting",
            directory.files,
            plan.isReproduction() ? "reproducing the" : "learning from",
            plan.getStepCount(),
            plan.manifest().source()));
    try (EmbeddedCluster cluster = new EmbeddedCluster(context, directory, 1)) {
      Topics topics = cluster.connectToKafka();
      JobGraph graph =
          cluster.buildJobGraph(
              plan.initialConfig(), topics, initialWeights, Optional.of(plan.playback()));
      try (OfflineDriver driver = new OfflineDriver(context, directory, topics, plan)) {
        return cluster.runJob(graph, topics, driver);
      }
    }
  }
}
