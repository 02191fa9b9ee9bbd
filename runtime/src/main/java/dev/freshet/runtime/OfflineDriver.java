package dev.freshet.runtime;

import dev.freshet.client.Topics;
import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.client.admin.EventAggregator;
import dev.freshet.client.admin.OutlierFormatter;
import dev.freshet.client.admin.ProgressTracker;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.recordings.playback.RecordingPlayback;
import dev.freshet.runtime.embedded.MiniClusterJob;
import dev.freshet.runtime.monitor.DivergenceGuard;
import dev.freshet.runtime.monitor.ProgressMonitor;
import dev.freshet.runtime.monitor.StepCountsFormatter;
import dev.freshet.runtime.storage.DiskSpaceGuard;
import dev.freshet.runtime.storage.LockedRunDirectory;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.wire.Answer;
import dev.freshet.schemas.wire.Outcome;
import dev.freshet.schemas.wire.Progress;
import java.io.IOException;
import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalLong;
import java.util.function.Predicate;

/** Waits until an offline job has consumed its input, and writes the results. */
final class OfflineDriver implements JobDriver {
  private final RunContext context;
  private final LockedRunDirectory directory;
  private final Topics topics;
  private final OfflinePlan plan;
  private final ControlClient control;
  private final EvaluationSupervisor evaluation;
  private final ProgressTracker tracker;
  private final ProgressMonitor monitor;

  /** Empty for a reproduction, which repeats an online run. */
  private final Optional<DivergenceGuard> divergenceGuard;

  /** Must be called before the job is submitted, so that no progress event is missed. */
  OfflineDriver(RunContext context, LockedRunDirectory directory, Topics topics, OfflinePlan plan)
      throws IOException {
    this.context = context;
    this.directory = directory;
    this.topics = topics;
    this.plan = plan;
    divergenceGuard =
        plan.isReproduction()
            ? Optional.empty()
            : Optional.of(
                new DivergenceGuard(plan.config().algorithm(), plan.playback().rewardRange()));
    directory.writeRunMetadata(plan.config(), topics.servers());
    control = new ControlClient(topics, context.getPolicy());
    tracker = control.getProgressTracker();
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

    monitor.waitUntil(job, _ -> true);
    // A reproduction takes its evaluations from the journal.
    if (!plan.isReproduction()) {
      evaluation.startEvaluator(control, Optional.empty());
    }
    monitor.waitUntil(
        job,
        progress -> {
          evaluation.pollEvaluator(progress);
          divergenceGuard.ifPresent(guard -> guard.checkIntermediateValues(progress));
          return isInputConsumed() || context.isCancelled();
        });
    // A cancelled run hands over weights that are no older than the cancellation. They are
    // published every few seconds.
    long lastVersion = tracker.getLatestProgress().orElseThrow().getVersion();
    monitor.waitUntil(job, progress -> isInputConsumed() || progress.getPublished() >= lastVersion);
    if (!isInputConsumed()) {
      job.takeCheckpoint();
      context.releaseJob(job);
      Optional<PolicyFile> latest = WeightsSubscriber.readStablePolicy(topics, context.getPolicy());
      if (latest.isPresent()) {
        directory.writePolicy(directory.files.getPolicyFile(), latest.get().encode());
      }
      throw new RunCancelledException(
          "the replay was interrupted; start it again with the same --out to resume it");
    }
    Optional<Predicate<Progress>> isEvaluated = evaluation.requestFinalEvaluation();
    if (isEvaluated.isPresent()) {
      monitor.waitUntil(job, isEvaluated.get());
      // This delivers the best policy to Kafka.
      job.takeCheckpoint();
    }
    context.releaseJob(job);
    Progress last = tracker.getLatestProgress().orElseThrow();
    context.listener.onLearnerFinished(createRunProgress(last, OptionalDouble.of(0)));
    OutlierFormatter.formatWarning(last)
        .ifPresent(text -> context.listener.onWarning(plan.manifest().source() + ": " + text));
    checkUpdatesMade(last);
    divergenceGuard.ifPresent(guard -> guard.checkFinalValues(last));
    byte[] policy =
        WeightsSubscriber.readStablePolicy(topics, last.getPolicy()).orElseThrow().encode();
    RunSummary summary =
        new RunSummary(
            plan.isReproduction() ? RunSummary.Type.REPRODUCTION : RunSummary.Type.OFFLINE,
            last,
            Optional.empty(),
            context.getElapsedSeconds(),
            plan.expectedPolicy().map(expected -> Arrays.equals(expected, policy)));
    evaluation.writeBestPolicy(last);
    directory.writeResults(policy, summary.toJson());
    return summary;
  }

  private boolean isInputConsumed() {
    return tracker.findResponse(RecordingPlayback.END_COMMAND_ID).isPresent();
  }

  private void checkUpdatesMade(Progress last) {
    String stepCounts = StepCountsFormatter.format(last, Optional.empty());
    Optional<Answer> rejection =
        tracker
            .findResponse(RecordingPlayback.EXTRA_UPDATES_COMMAND_ID)
            .filter(response -> response.getOutcome() == Outcome.REFUSED);
    if (rejection.isPresent()) {
      throw new InputException(
          "replay.extra_updates was rejected: " + rejection.get().getMessage() + "; " + stepCounts);
    }
    if (!plan.isReproduction() && last.getUpdates() == 0) {
      throw new InputException(
          String.format(
              Locale.ROOT,
              "no updates were made, with %,d steps in the replay buffer, a replay.min_size of %,d, and %,d updates skipped%s; %s",
              last.getReplaySize(),
              context.config.replay().minSize(),
              last.getSkipped(),
              last.getDemonstrations() > 0
                  ? "; demonstrations cause no updates, so set replay.extra_updates"
                  : "",
              stepCounts));
    }
  }

  private RunProgress createRunProgress(Progress progress, OptionalDouble remainingSeconds) {
    return new RunProgress(
        progress,
        tracker.getRates(),
        Optional.empty(),
        OptionalLong.of(plan.getStepCount()),
        context.getElapsedSeconds(),
        remainingSeconds);
  }

  private OptionalDouble estimateRemainingSeconds(Progress progress) {
    EventAggregator.Rates rates = tracker.getRates();
    double steps = (double) Math.max(0, plan.getStepCount() - progress.getLedger().getReceived());
    // Once the input is consumed, the pending updates include the extra updates.
    double futureUpdates =
        steps == 0
            ? 0
            : steps * context.config.getUpdatesPerStep()
                + (double) plan.playback().getExtraUpdates(context.getPolicy());
    double updates = (double) progress.getOwed() + futureUpdates;
    double seconds =
        updates > 0 ? updates / rates.updatesPerSecond() : steps / rates.stepsPerSecond();
    return Double.isFinite(seconds) ? OptionalDouble.of(seconds) : OptionalDouble.empty();
  }

  @Override
  public void close() {
    evaluation.close();
    control.close();
  }
}
