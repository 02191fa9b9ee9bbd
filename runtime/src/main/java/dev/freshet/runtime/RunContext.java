package dev.freshet.runtime;

import static java.util.Objects.requireNonNull;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.broker.PortAllocator;
import dev.freshet.client.admin.ProgressTracker;
import dev.freshet.learning.HeapEstimator;
import dev.freshet.learning.InitialPolicy;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.compute.Devices;
import dev.freshet.learning.compute.torch.TorchScriptFile;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.runtime.embedded.MiniClusterJob;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.wire.Progress;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;

/** The inputs of one run that all its components share, and its cancellation flag. */
final class RunContext {
  /** The approximate heap that embedded Kafka and Flink need together. */
  private static final long CLUSTER_HEAP_BYTES = 128 << 20;

  private static final String ALGORITHM_KEY = "algorithm.name";

  final LearnerConfig config;
  final RunOptions options;
  final RunListener listener;

  private final Optional<TrialRound> trialRound;

  private final long startNanos;
  private final AtomicBoolean cancelled;

  /**
   * The settings of a sweep's trial in one round.
   *
   * @param stop the config's stop conditions, with the step limit of successive halving
   * @param trialsPerThread the number of trials that share a learner's thread
   */
  record TrialRound(Config.Stop stop, int trialsPerThread) {}

  RunContext(LearnerConfig config, RunOptions options) {
    this.config = requireNonNull(config, "config");
    this.options = requireNonNull(options, "options");
    listener = options.listener;
    trialRound = Optional.empty();
    cancelled = new AtomicBoolean();
    startNanos =
        System.nanoTime()
            - options
                .startTime
                .map(time -> Duration.between(time, Instant.now()).toNanos())
                .orElse(0L);
  }

  private RunContext(RunContext original, LearnerConfig config) {
    this(original, config, original.listener, original.trialRound, original.startNanos);
  }

  private RunContext(
      RunContext original,
      LearnerConfig config,
      RunListener listener,
      Optional<TrialRound> trialRound,
      long startNanos) {
    this.config = config;
    this.listener = listener;
    this.trialRound = trialRound;
    this.startNanos = startNanos;
    options = original.options;
    cancelled = original.cancelled;
  }

  /** Returns the context of a sweep's trial that starts now, and is cancelled with this one. */
  RunContext forTrial(LearnerConfig trialConfig, RunListener trialListener, TrialRound round) {
    return new RunContext(this, trialConfig, trialListener, Optional.of(round), System.nanoTime());
  }

  /** Returns whether this is a trial of a sweep, which shares its job and its topics. */
  boolean isTrial() {
    return trialRound.isPresent();
  }

  Config.Stop getStop() {
    return trialRound.map(TrialRound::stop).orElse(config.general().stop());
  }

  boolean isStopConditionMet(Progress progress) {
    Config.Stop stop = getStop();
    return ProgressTracker.isSolved(progress)
        || ProgressTracker.countEnvSteps(progress) >= stop.envSteps().orElse(Long.MAX_VALUE)
        || progress.getUpdates() >= stop.updates().orElse(Long.MAX_VALUE);
  }

  int getTrialsPerThread() {
    return trialRound.map(TrialRound::trialsPerThread).orElse(1);
  }

  /** Cancels {@code job}, unless other trials share it. */
  void releaseJob(MiniClusterJob job) {
    if (!isTrial()) {
      job.cancel();
    }
  }

  /**
   * Returns the context for resuming or reproducing the run in {@code directory}, if there is one.
   * Where a default has changed since that run began, the config keeps the run's value, and the
   * listener is told.
   */
  RunContext continueStoredRun(RunDirectory directory) {
    if (!directory.hasRun()) {
      return this;
    }
    Map<String, String> storedValues = directory.readLearnerConfig().values();
    if (!Objects.equals(storedValues.get(ALGORITHM_KEY), config.values().get(ALGORITHM_KEY))) {
      // Another algorithm can train on the directory's steps, but that is a new run.
      return this;
    }
    LearnerConfig continued = config.withStoredValues(storedValues);
    Map<String, String> newRunValues = resolveThreadCount(config).values();
    List<String> keptValues =
        continued.values().entrySet().stream()
            .filter(entry -> !entry.getValue().equals(newRunValues.get(entry.getKey())))
            .map(entry -> entry.getKey() + "=" + entry.getValue())
            .sorted()
            .toList();
    if (!keptValues.isEmpty()) {
      listener.onMessage(
          "keeping the settings of "
              + directory
              + " that differ from the defaults for new runs: "
              + String.join(", ", keptValues));
    }
    return new RunContext(this, continued);
  }

  /** Resolves {@code threads: auto} for the only learner on this machine. */
  static LearnerConfig resolveThreadCount(LearnerConfig config) {
    return config.resolveThreadCount(Runtime.getRuntime().availableProcessors());
  }

  RunContext withConfig(LearnerConfig newConfig) {
    return new RunContext(this, newConfig);
  }

  /** Returns a context whose config has a thread count. */
  RunContext withResolvedThreadCount() {
    return withConfig(resolveThreadCount(config));
  }

  /**
   * Rejects a run for which this machine lacks the dashboard port, heap, TorchScript file or GPU.
   */
  void checkResources(List<LearnerConfig> configs) {
    options.dashboardPort.ifPresent(
        port -> PortAllocator.resolvePort(EmbeddedKafka.LOOPBACK, port));
    HeapEstimator.checkHeapLimit(
        configs, CLUSTER_HEAP_BYTES, "raise -Xmx, as with FRESHET_JAVA_OPTS=-Xmx16g");
    configs.forEach(RunContext::checkModuleAndDevices);
  }

  private static void checkModuleAndDevices(LearnerConfig config) {
    config.getTorchScriptFile().ifPresent(TorchScriptFile::readVerified);
    // Only an explicit GPU can be missing. Otherwise PyTorch loads later, while Kafka and Flink
    // start.
    if (config.general().device().stream().anyMatch(name -> name.startsWith("gpu"))) {
      Devices.resolveDevices(config.general().device());
    }
  }

  Optional<PolicyFile> readInitialPolicy() {
    return options.initialPolicy.map(
        path -> InitialPolicy.read(RunDirectory.resolvePolicyFile(path), config).file());
  }

  String getPolicy() {
    return config.general().policy();
  }

  double getElapsedSeconds() {
    return (System.nanoTime() - startNanos) / 1e9;
  }

  void cancel() {
    cancelled.set(true);
  }

  boolean isCancelled() {
    return cancelled.get();
  }
}
