package dev.freshet.runtime;

import dev.freshet.learning.ConfigCompatibility;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.recordings.dataset.Datasets;
import dev.freshet.recordings.transfer.DemonstrationFiles;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.sweep.SweepGrid;
import dev.freshet.runtime.sweep.Trial;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Resolves and validates the config of each trial of a sweep. It changes no file. */
record SweepPlanner(RunContext context, RunDirectory root, SweepGrid grid, SweepOptions options) {
  /** The network buffers of a job grow with the square of its parallelism. */
  private static final int MAX_PARALLELISM = 32;

  /** A learner waits for its actors much of the time, and others then use its thread. */
  private static final int TRIALS_PER_PROCESSOR = 4;

  /** A trial that is ready to run. {@code offlinePlan} is empty if it has actors. */
  record PlannedTrial(
      LearnerConfig config,
      RunDirectory directory,
      Optional<PolicyFile> initialPolicy,
      Optional<OfflinePlan> offlinePlan) {
    String getName() {
      return config.general().policy();
    }
  }

  /** Returns the number of learner subtasks, each of which has its own thread. */
  int getParallelism() {
    return Math.min(
        grid.trials().size(),
        Math.min(Runtime.getRuntime().availableProcessors(), MAX_PARALLELISM));
  }

  /** Returns the most trials that run at once. Offline, that is all of them. */
  int getConcurrentTrialCount() {
    int limit =
        options
            .parallelTrials()
            .orElse(TRIALS_PER_PROCESSOR * Runtime.getRuntime().availableProcessors());
    return options.source().isPresent()
        ? grid.trials().size()
        : Math.min(limit, grid.trials().size());
  }

  /** Returns the factor by which a trial is slower than it would be alone. */
  int getTrialsPerThread() {
    return Math.ceilDiv(getConcurrentTrialCount(), getParallelism());
  }

  List<PlannedTrial> planTrials() {
    List<LearnerConfig> configs = grid.trials().stream().map(this::resolveConfig).toList();
    context.checkResources(configs);
    if (root.isSweep() && root.isOfflineRun() != options.source().isPresent()) {
      throw createResumeError("it began " + (root.isOfflineRun() ? "with" : "without") + " --from");
    }
    List<PlannedTrial> trials =
        options.source().isPresent()
            ? planOfflineTrials(configs, options.source().get())
            : configs.stream().map(this::planOnlineTrial).toList();
    trials.forEach(this::checkUnchanged);
    return trials;
  }

  private LearnerConfig resolveConfig(Trial trial) {
    RunDirectory directory = root.getTrialDirectory(trial.getName());
    LearnerConfig config =
        directory.hasRun()
            ? trial.config().withStoredValues(directory.readLearnerConfig().values())
            : trial.config();
    if (config.general().maxLogBytes().isPresent()) {
      throw new InputException(
          "a sweep cannot trim the log that its trials share; use --set log.max_size=none");
    }
    // Otherwise a slower trial would publish its weights after fewer updates than it does alone.
    long intervalMillis = config.general().publishInterval().toMillis() * getTrialsPerThread();
    return config
        .withDefaultValue("weights.publish_interval", intervalMillis + "ms")
        .resolveThreadCount(Runtime.getRuntime().availableProcessors() / getParallelism());
  }

  private PlannedTrial planOnlineTrial(LearnerConfig config) {
    Config general = config.general();
    Config.Stop stop = general.stop();
    if (general.actors().count() == 0 || !general.getExistingTopics().isEmpty()) {
      throw new InputException(
          "each trial of a sweep runs its own actors, so the config needs an env, an actors.count of at least 1, and no existing topic; to learn from recorded steps, use --from");
    }
    if (general.actors().inference().isPresent()) {
      throw new InputException(
          "actors.inference names a server of one policy, and each trial is a policy; remove that key");
    }
    if (stop.envSteps().isEmpty() && stop.updates().isEmpty() && stop.meanReturn().isEmpty()) {
      throw new InputException("the trials would never end; set stop.env_steps");
    }
    if (options.halvingFactor().isPresent() && stop.envSteps().isEmpty()) {
      throw new InputException("--halving divides stop.env_steps among its rounds; set that key");
    }
    DemonstrationFiles.fromConfig(general, context.options.encoding)
        .validateFiles(config.replay().experts().capacity());
    return createTrial(config, Optional.empty());
  }

  private List<PlannedTrial> planOfflineTrials(List<LearnerConfig> configs, OfflineSource source) {
    LearnerConfig first = configs.getFirst();
    if (configs.stream().map(SweepPlanner::getInputSettings).distinct().count() > 1) {
      throw new InputException(
          "with --from, --grid cannot vary the spaces, demonstrations, dataset, source, columns or join, because all trials learn from one read of the source");
    }
    configs.forEach(config -> validateDatasetFields(config.general(), source));
    // The source's steps have the config's policy name, and not a trial's.
    OfflinePlan sharedPlan =
        OfflineRun.planRun(
            createContext(LearnerConfig.parse(first.explicitYaml(), "policy=" + grid.policy())),
            root,
            source);
    OfflinePlan plan =
        sharedPlan.withPolicies(configs.stream().map(LearnerConfig::general).toList());
    return configs.stream()
        .map(config -> {
          OfflinePlanner.checkStepCount(config, source, plan.getStepCount());
          LearnerConfig offlineConfig = OfflinePlanner.toOfflineConfig(config);
          return createTrial(offlineConfig, Optional.of(plan.withConfig(offlineConfig)));
        })
        .toList();
  }

  /** The shared read checks only the first trial's algorithm. */
  private static void validateDatasetFields(Config general, OfflineSource source) {
    Stream.concat(Stream.of(Path.of(source.location())), general.demonstrations().stream())
        .forEach(path -> Datasets.validateFields(path, general.dataset()));
  }

  private static List<Object> getInputSettings(LearnerConfig config) {
    Config general = config.general();
    return List.of(
        config.general().dataset().withAlgorithm(""),
        general.spaces(),
        general.shadowOf(),
        general.demonstrations(),
        config.getStepSource(),
        general.columns(),
        general.join());
  }

  private PlannedTrial createTrial(LearnerConfig config, Optional<OfflinePlan> offlinePlan) {
    return new PlannedTrial(
        config,
        root.getTrialDirectory(config.general().policy()),
        createContext(config).readInitialPolicy(),
        offlinePlan);
  }

  private RunContext createContext(LearnerConfig config) {
    return context.forTrial(
        config,
        context.listener,
        new RunContext.TrialRound(config.general().stop(), getTrialsPerThread()));
  }

  /** A change would apply only to the unfinished trials, and so distort the comparison. */
  private void checkUnchanged(PlannedTrial trial) {
    if (trial.directory().hasRun() && root.hasLearnerState()) {
      LearnerConfig stored = trial.directory().readLearnerConfig();
      ConfigCompatibility.findLearningDifference(trial.config(), stored)
          .or(() ->
              Optional.of("env")
                  .filter(_ -> !stored.general().env().equals(trial.config().general().env())))
          .ifPresent(key -> {
            throw createResumeError("it began with another " + key);
          });
    }
  }

  private InputException createResumeError(String reason) {
    return new InputException(
        "cannot resume " + root + ": " + reason + "; for a new sweep, choose another --out");
  }
}
