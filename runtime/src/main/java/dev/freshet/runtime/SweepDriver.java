package dev.freshet.runtime;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.client.Topics;
import dev.freshet.client.admin.ReleaseFormatter;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.recordings.transfer.DemonstrationFiles;
import dev.freshet.runtime.SweepPlanner.PlannedTrial;
import dev.freshet.runtime.embedded.MiniClusterJob;
import dev.freshet.runtime.monitor.DashboardLauncher;
import dev.freshet.runtime.monitor.HtmlReport;
import dev.freshet.runtime.storage.DiskSpaceGuard;
import dev.freshet.runtime.storage.LockedRunDirectory;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.runtime.sweep.SuccessiveHalving;
import dev.freshet.runtime.sweep.SweepResult;
import dev.freshet.runtime.sweep.SweepState;
import dev.freshet.runtime.sweep.SweepState.Status;
import dev.freshet.schemas.config.Config;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.util.IOUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs the rounds of a sweep in its locked directory, and records each trial's status. */
final class SweepDriver implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(SweepDriver.class);

  private final SweepPlanner planner;
  private final RunContext context;
  private final LockedRunDirectory root;
  private final List<PlannedTrial> trials;
  private final SuccessiveHalving halving;
  private final Map<String, LockedRunDirectory> directories = new HashMap<>();

  /** The offline trials that await the job's submission. */
  private final Map<String, TrialRun> openedRuns = new ConcurrentHashMap<>();

  private volatile SweepState state;

  SweepDriver(
      SweepPlanner planner, LockedRunDirectory root, List<PlannedTrial> trials, SweepState state) {
    this.planner = planner;
    context = planner.context();
    this.root = root;
    this.trials = trials;
    this.state = state;
    halving =
        new SuccessiveHalving(
            state.halving(),
            (int) state.trials().stream().map(SweepState.TrialState::overrides).distinct().count());
  }

  SweepResult runRounds() throws Exception {
    context.listener.onMessage(
        "%s %s: %d trials"
            .formatted(
                root.files.hasLearnerState() ? "resuming" : "starting", root.files, trials.size()));
    if (trials.getFirst().offlinePlan().isPresent()) {
      root.writeManifest(trials.getFirst().offlinePlan().get().manifest());
    }
    writeState(state);
    Map<String, byte[]> initialPolicies = lockTrialDirectories();
    if (!getPendingTrials().isEmpty() || !isLastRound()) {
      root.deleteSummary();
      try (EmbeddedCluster cluster = new EmbeddedCluster(context, root, planner.getParallelism())) {
        runJob(cluster, initialPolicies);
      }
    }
    SweepResult result = SweepResult.read(root.files, state);
    writeReport(result);
    return result;
  }

  /** Returns the encoded initial policy of each trial that has one. */
  private Map<String, byte[]> lockTrialDirectories() throws IOException {
    Map<String, byte[]> initialPolicies = new HashMap<>();
    for (PlannedTrial trial : trials) {
      LockedRunDirectory directory =
          new LockedRunDirectory(
              trial.directory(),
              trial.config(),
              /* acceptDataLoss= */ false,
              context.listener::onWarning);
      directories.put(trial.getName(), directory);
      directory.storeInitialPolicy(trial.initialPolicy(), /* isOptionalOnResume= */ true);
      trial
          .directory()
          .readInitialPolicy()
          .map(PolicyFile::encode)
          .ifPresent(bytes -> initialPolicies.put(trial.getName(), bytes));
      if (mustRunAgain(trial)) {
        setStatus(trial, Status.PENDING, null);
      }
    }
    return initialPolicies;
  }

  private boolean mustRunAgain(PlannedTrial trial) {
    return switch (state.getStatus(trial.getName())) {
      case PENDING, ELIMINATED -> false;
      case FAILED -> true;
      case FINISHED ->
          trial.directory().readSummary().isEmpty()
              || !trial.directory().readConfig().stop().equals(trial.config().general().stop());
    };
  }

  private void runJob(EmbeddedCluster cluster, Map<String, byte[]> initialPolicies)
      throws Exception {
    Topics topics = cluster.connectToKafka();
    Optional<OfflinePlan> offlinePlan = trials.getFirst().offlinePlan();

    JobGraph graph =
        cluster.buildJobGraph(
            trials.stream().map(PlannedTrial::config).toList(),
            topics,
            initialPolicies,
            offlinePlan.map(OfflinePlan::playback));
    try (SweepServices services = new SweepServices(topics)) {
      services.openReaders();
      for (PlannedTrial trial : trials) {
        prepareTrial(trial, topics);
      }
      MiniClusterJob job = cluster.submitJob(graph);
      if (context.options.dashboard) {
        DashboardLauncher.LocalDashboard dashboard =
            DashboardLauncher.startForAllPolicies(
                topics,
                trials.stream().map(PlannedTrial::directory).toList(),
                context.options.dashboardPort,
                cluster.getWebUiAddress());
        services.closeLater(dashboard);
        context.listener.onDashboardStarted(dashboard.server().getUrl());
      }
      do {
        runPendingTrials(topics, job);
      } while (!context.isCancelled() && advanceRound());
      job.cancel();
    }
  }

  private void runPendingTrials(Topics topics, MiniClusterJob job)
      throws InterruptedException, ExecutionException {
    try (ExecutorService executor =
        Executors.newFixedThreadPool(
            planner.getConcurrentTrialCount(),
            Thread.ofPlatform().name("freshet-trial-", 0).factory())) {
      List<Future<?>> tasks = new ArrayList<>();
      for (PlannedTrial trial : getPendingTrials()) {
        tasks.add(
            executor.submit(() -> {
              runTrial(trial, topics, job);
              return null;
            }));
      }
      for (Future<?> task : tasks) {
        task.get();
      }
    }
  }

  /** Does what must precede the job's submission. */
  private void prepareTrial(PlannedTrial trial, Topics topics) throws IOException {
    LockedRunDirectory directory = getDirectory(trial);
    directory.writeRunMetadata(trial.config(), topics.servers());
    if (trial.offlinePlan().isEmpty()) {
      DemonstrationFiles.fromConfig(trial.config().general(), context.options.encoding)
          .importToTopic(topics);
    } else if (state.getStatus(trial.getName()) == Status.PENDING) {
      directory.writeManifest(trial.offlinePlan().get().manifest());
      openedRuns.put(trial.getName(), openRun(trial, topics));
    }
  }

  private TrialRun openRun(PlannedTrial trial, Topics topics) throws IOException {
    Config.Stop stop = trial.config().general().stop();
    Config.Stop roundStop =
        new Config.Stop(
            stop.meanReturn(),
            stop.envSteps().map(steps -> halving.getStepLimit(state.round(), steps)),
            stop.updates());
    return new TrialRun(
        context.forTrial(
            trial.config(),
            createListener(trial),
            new RunContext.TrialRound(roundStop, planner.getTrialsPerThread())),
        getDirectory(trial),
        topics,
        trial.offlinePlan());
  }

  /** Throws only for a failure that all trials share. An interrupted trial remains pending. */
  private void runTrial(PlannedTrial trial, Topics topics, MiniClusterJob job) throws IOException {
    job.checkAlive();
    TrialRun openedRun = openedRuns.remove(trial.getName());
    if (context.isCancelled() && openedRun == null) {
      return;
    }
    RunSummary summary;
    try (TrialRun run = openedRun != null ? openedRun : openRun(trial, topics)) {
      summary = run.driveToCompletion(job);
    } catch (Exception e) {
      job.checkAlive();
      new DiskSpaceGuard(root.files.root()).checkFreeSpace();
      LOG.warn("trial {} failed", trial.getName(), e);
      if (!context.isCancelled()) {
        String error = String.valueOf(LocalRun.translateFailure(e).getMessage());
        setStatus(trial, Status.FAILED, error);
        createListener(trial).onWarning("failed: " + error);
      }
      return;
    }
    if (!context.isCancelled()) {
      setStatus(trial, Status.FINISHED, null);
      createListener(trial).onMessage(describeOutcome(summary));
    }
  }

  private static String describeOutcome(RunSummary summary) {
    return summary
        .getEvaluation()
        .map(ReleaseFormatter::formatEvaluation)
        .orElse("finished after " + summary.getUpdates() + " updates");
  }

  /** Eliminates the worse settings. Returns false if there is no further round to run. */
  private boolean advanceRound() throws IOException {
    if (isLastRound()) {
      return false;
    }
    List<SweepResult.SettingResult> ranking = SweepResult.read(root.files, state).rankSettings();
    if (ranking.getFirst().getStatus() != Status.FINISHED) {
      return false;
    }
    List<ObjectNode> survivors =
        ranking.stream()
            .limit(halving.getRoundSizes().get(state.round() + 1))
            .filter(setting -> setting.getStatus() == Status.FINISHED)
            .map(SweepResult.SettingResult::overrides)
            .toList();
    writeState(state.advanceRound(survivors));
    context.listener.onMessage(
        "round %d of %d continues with %s"
            .formatted(state.round() + 1, halving.getRoundSizes().size(), survivors));
    return true;
  }

  private void writeReport(SweepResult result) throws IOException {
    root.replaceFile(
        root.files.getSummaryFile(), (result.toJson().toPrettyString() + "\n").getBytes(UTF_8));
    List<RunDirectory> directories =
        trials.stream()
            .map(PlannedTrial::directory)
            .filter(directory -> Files.exists(directory.getHistoryFile()))
            .toList();
    root.replaceFile(
        root.files.getReportFile(),
        HtmlReport.renderReport(directories, context.options.kafkaClients));
  }

  private boolean isLastRound() {
    return state.round() == halving.getRoundSizes().size() - 1;
  }

  private List<PlannedTrial> getPendingTrials() {
    return trials.stream()
        .filter(trial -> state.getStatus(trial.getName()) == Status.PENDING)
        .toList();
  }

  private LockedRunDirectory getDirectory(PlannedTrial trial) {
    return requireNonNull(directories.get(trial.getName()));
  }

  private RunListener createListener(PlannedTrial trial) {
    return new TrialListener(trial.getName(), context.listener);
  }

  private synchronized void setStatus(PlannedTrial trial, Status status, @Nullable String error)
      throws IOException {
    writeState(state.withStatus(trial.getName(), status, error));
  }

  private void writeState(SweepState newState) throws IOException {
    root.replaceFile(root.files.getSweepFile(), newState.toJson().getBytes(UTF_8));
    state = newState;
  }

  @Override
  public void close() throws Exception {
    IOUtils.closeAllQuietly(openedRuns.values());
    IOUtils.closeAll(directories.values());
  }
}
