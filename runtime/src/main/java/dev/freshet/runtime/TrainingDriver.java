package dev.freshet.runtime;

import dev.freshet.client.Topics;
import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.client.admin.EventAggregator;
import dev.freshet.client.admin.OutlierFormatter;
import dev.freshet.client.admin.ProgressTracker;
import dev.freshet.client.admin.SourceCountsFormatter;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.environments.Simulators;
import dev.freshet.learning.compute.ScriptRunner;
import dev.freshet.learning.evaluation.EvaluationRegistry;
import dev.freshet.runtime.embedded.MiniClusterJob;
import dev.freshet.runtime.monitor.ActorMonitor;
import dev.freshet.runtime.monitor.HealthMonitor;
import dev.freshet.runtime.monitor.ProgressMonitor;
import dev.freshet.runtime.storage.DiskSpaceGuard;
import dev.freshet.runtime.storage.LockedRunDirectory;
import dev.freshet.runtime.storage.LogSizeGuard;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.util.RandomStreams;
import dev.freshet.schemas.wire.Mode;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalLong;
import java.util.UUID;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Runs the actors of an online job until a stop condition holds, then drains the job and writes the
 * results.
 */
final class TrainingDriver implements JobDriver {
  /**
   * The time that external actors have to send their last steps, and the learner to train on its
   * backlog.
   */
  private static final Duration DRAIN_GRACE_PERIOD = Duration.ofSeconds(3);

  /** The actors are considered finished when the transitions topic has not grown for this long. */
  private static final Duration DRAIN_IDLE_TIMEOUT = Duration.ofMillis(500);

  private static final Duration COMMAND_RESEND_INTERVAL = Duration.ofSeconds(5);

  /**
   * The name of a random stream. It is hashed into the actors' seeds, so changing it changes
   * results.
   */
  private static final String ACTORS_STREAM = "actors";

  private final RunContext context;
  private final Config config;
  private final LockedRunDirectory directory;
  private final Topics topics;
  private final ScriptRunner scriptRunner;
  private final TopicInspector inspector;
  private final ControlClient control;
  private final ProgressTracker tracker;
  private final HealthMonitor healthMonitor;
  private final LogSizeGuard logSizeGuard;
  private final ProgressMonitor monitor;
  private final EvaluationSupervisor evaluation;

  /** Must be called before the job is submitted, so that no progress event is missed. */
  TrainingDriver(RunContext context, LockedRunDirectory directory, Topics topics)
      throws IOException {
    this.context = context;
    this.directory = directory;
    this.topics = topics;
    config = context.config.general();
    if (!directory.files.isInitialized()
        && WeightsSubscriber.readLatestWeights(topics, config.policy()).isPresent()) {
      throw new InputException(
          "topic "
              + topics.weights()
              + " already has weights for policy "
              + config.policy()
              + " from another run; resume that run's directory with --out, or choose another policy or topics.prefix");
    }
    directory.writeRunMetadata(context.config, topics.servers());
    scriptRunner = new ScriptRunner(directory.files.getModuleFile());
    inspector = new TopicInspector(topics);
    try {
      logSizeGuard =
          new LogSizeGuard(directory, inspector, config.maxLogBytes(), context.listener::onWarning);
      control = new ControlClient(topics, config.policy());
    } catch (RuntimeException e) {
      inspector.close();
      throw e;
    }
    tracker = control.getProgressTracker();
    healthMonitor = new HealthMonitor(topics, config.policy(), context.getTrialsPerThread());
    evaluation = new EvaluationSupervisor(context, directory, topics);
    monitor =
        new ProgressMonitor(
            tracker,
            new DiskSpaceGuard(directory.files.root()),
            progress ->
                context.listener.onProgress(
                    createRunProgress(progress, estimateRemainingSeconds(progress))));
  }

  @Override
  public RunSummary driveToCompletion(MiniClusterJob job) throws IOException, InterruptedException {
    Progress initial =
        sendCommand(
            job,
            Verb.START,
            config.evaluation().isPresent() ? EvaluationRegistry.START_ARGUMENT : "");

    directory.deleteSummary();
    if (!context.isTrial()) {
      context.listener.onMessage(describeStart(initial));
    }
    evaluation.startEvaluator(control, context.getStop().meanReturn());
    // The actors' step budget is known only after the learner has counted the steps already in the
    // log.
    Progress caughtUp = waitUntil(job, createCaughtUpCondition().or(this::shouldStop));
    if (!shouldStop(caughtUp)) {
      runActors(job, ProgressTracker.countEnvSteps(caughtUp));
    }
    drainTransitions(job);
    Progress last = endRun(job);
    context.releaseJob(job);
    logSizeGuard.checkFinalLog(last);
    context.listener.onLearnerFinished(createRunProgress(last, OptionalDouble.of(0)));
    // A short run ends before the health monitor's first poll.
    OutlierFormatter.formatWarning(last).ifPresent(context.listener::onWarning);
    tracker
        .getSourceCounts()
        .map(SourceCountsFormatter::format)
        .ifPresent(context.listener::onMessage);
    if (!context.isTrial()) {
      long unreadRecords =
          inspector.countBacklog(last.getOffsets(), inspector.getRecordEndOffsets());
      if (unreadRecords > 0) {
        context.listener.onMessage(
            unreadRecords + " records are still in the log, and a resumed run will read them");
      }
    }
    RunSummary summary =
        RunSummary.forOnlineRun(last, tracker.getJoinCounts(), context.getElapsedSeconds());
    evaluation.writeBestPolicy(last);
    directory.writeResults(
        WeightsSubscriber.readStablePolicy(topics, config.policy()).orElseThrow().encode(),
        summary.toJson());
    return summary;
  }

  /** Freezes the learner, and evaluates the policy that the run hands over. */
  private Progress endRun(MiniClusterJob job) throws InterruptedException {
    // A version that is confirmed after this command is not in the weights that it publishes.
    boolean wasSolved = ProgressTracker.isSolved(tracker.getLatestProgress().orElseThrow());
    Progress ended = sendCommand(job, Verb.END, "");
    Optional<Predicate<Progress>> isEvaluated =
        wasSolved ? Optional.empty() : evaluation.requestFinalEvaluation();
    if (isEvaluated.isEmpty()) {
      return ended;
    }
    waitUntil(job, isEvaluated.get());
    evaluation.stopEvaluator();
    // This checkpoints the result, and publishes a version that it confirmed.
    return sendCommand(job, Verb.END, "");
  }

  private String describeStart(Progress progress) {
    if (context.isStopConditionMet(progress)) {
      return "this run has already met its stop condition; raise that with --set, or choose another --out";
    }
    String message =
        "Kafka is at " + topics.servers() + ", and the learner is on " + progress.getDevice();
    if (progress.getMode() != Mode.RUNNING) {
      return message + "; it is paused until \"freshet control resume\"";
    }
    if (config.isShadow()) {
      return message + "; it learns from the steps of " + config.getSourcePolicy();
    }
    if (!config.getExistingTopics().isEmpty()) {
      return message + "; it learns from topic " + String.join(" and ", config.getExistingTopics());
    }
    return config.actors().count() == 0 ? message + "; waiting for actors" : message;
  }

  private void runActors(MiniClusterJob job, long completedSteps) throws InterruptedException {
    if (config.actors().count() == 0) {
      // A client would download and parse every publication for no actor.
      waitUntil(job, this::shouldStop);
      return;
    }
    // The seed depends on completedSteps so that a resumed run does not repeat its first episodes.
    long seed =
        RandomStreams.createGenerator(config.seed(), ACTORS_STREAM, completedSteps).nextLong();
    Simulators actors =
        new Simulators(
            config,
            ClientFactory.createClient(config, topics, scriptRunner),
            context.options.environments,
            context.config.ignoresActionMasks(),
            config.actors().count(),
            seed,
            context.getStop().envSteps().orElse(Long.MAX_VALUE) - completedSteps);
    try (ActorMonitor actorMonitor = new ActorMonitor(actors, context.listener::onWarning)) {
      waitUntil(
          job,
          progress -> {
            // This throws if an actor thread has failed.
            actors.running();
            actorMonitor.reportNewWarnings();
            return shouldStop(progress);
          });
    }
  }

  private boolean shouldStop(Progress progress) {
    return context.isCancelled()
        || progress.getMode() == Mode.STOPPED
        || context.isStopConditionMet(progress);
  }

  /**
   * Tells all actors to finish, and trains on the steps in flight. Steps that remain after the
   * grace period are stored without updates or, if the run is cancelled, left in the log for a
   * resumed run.
   */
  private void drainTransitions(MiniClusterJob job) throws InterruptedException {
    sendCommand(job, Verb.FINISH, "");
    if (context.isTrial()) {
      // A trial has no external actors, and its update count must not depend on the other trials.
      waitUntil(job, createDrainedCondition().or(_ -> context.isCancelled()));
      return;
    }
    long deadline = System.nanoTime() + DRAIN_GRACE_PERIOD.toNanos();
    List<Long> previousOffsets = List.of();
    List<Long> endOffsets = inspector.getEndOffsets(topics.transitions());
    while (!endOffsets.equals(previousOffsets) && System.nanoTime() < deadline) {
      Thread.sleep(DRAIN_IDLE_TIMEOUT);
      previousOffsets = endOffsets;
      endOffsets = inspector.getEndOffsets(topics.transitions());
    }
    Predicate<Progress> isDrained = createDrainedCondition();
    Progress afterGracePeriod = waitUntil(job, isDrained.or(_ -> System.nanoTime() > deadline));
    if (!isDrained.test(afterGracePeriod) && !context.isCancelled()) {
      sendCommand(job, Verb.STOP, "");
      waitUntil(job, isDrained.or(_ -> context.isCancelled()));
    }
  }

  private Predicate<Progress> createDrainedCondition() {
    return createCaughtUpCondition().and(progress -> progress.getOwed() == 0);
  }

  /**
   * Returns a condition that holds once the learner has processed every record that is in the log
   * now.
   */
  private Predicate<Progress> createCaughtUpCondition() {
    List<Long> endOffsets = inspector.getRecordEndOffsets();
    List<Long> startOffsets = inspector.getStartOffsets(topics.transitions());
    return progress ->
        TopicInspector.countRecordsBetween(startOffsets, progress.getOffsets(), endOffsets)
            .allMatch(recordCount -> recordCount == 0);
  }

  /**
   * Resends a command until it has a response, because a job that skips lost records can miss it.
   */
  private Progress sendCommand(MiniClusterJob job, Verb verb, String argument)
      throws InterruptedException {
    String commandId = UUID.randomUUID().toString();
    do {
      control.submitCommand(commandId, verb, argument);
      long deadline = System.nanoTime() + COMMAND_RESEND_INTERVAL.toNanos();
      waitUntil(
          job,
          progress ->
              tracker.findResponse(commandId).isPresent()
                  || (!progress.getAwaitingCheckpoint() && System.nanoTime() > deadline));
    } while (tracker.findResponse(commandId).isEmpty());
    return tracker.getLatestProgress().orElseThrow();
  }

  private Progress waitUntil(MiniClusterJob job, Predicate<Progress> condition)
      throws InterruptedException {
    return monitor.waitUntil(
        job,
        progress -> {
          healthMonitor.reportNewWarnings(context.listener::onWarning);
          evaluation.pollEvaluator(progress);
          logSizeGuard.checkLogIfDue(progress, estimateRemainingSeconds(progress));
          return condition.test(progress);
        });
  }

  private RunProgress createRunProgress(Progress progress, OptionalDouble remainingSeconds) {
    return new RunProgress(
        progress,
        tracker.getRates(),
        tracker.getJoinCounts(),
        OptionalLong.empty(),
        context.getElapsedSeconds(),
        remainingSeconds);
  }

  /** Estimates the time until {@code stop.env_steps} or {@code stop.updates} is reached. */
  private OptionalDouble estimateRemainingSeconds(Progress progress) {
    EventAggregator.Rates rates = tracker.getRates();
    Config.Stop stop = context.getStop();
    return Stream.of(
            stop.envSteps()
                .map(limit ->
                    (double) (limit - ProgressTracker.countEnvSteps(progress))
                        / rates.stepsPerSecond()),
            stop.updates()
                .map(limit -> (double) (limit - progress.getUpdates()) / rates.updatesPerSecond()))
        .flatMap(Optional::stream)
        .mapToDouble(seconds -> Math.max(0, seconds))
        .filter(Double::isFinite)
        .min();
  }

  @Override
  public void close() {
    evaluation.close();
    scriptRunner.close();
    healthMonitor.close();
    control.close();
    inspector.close();
  }
}
