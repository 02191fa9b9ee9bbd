package dev.freshet.runtime.evaluation;

import dev.freshet.client.FailureException;
import dev.freshet.client.Topics;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.client.admin.ProgressTracker;
import dev.freshet.client.kafka.KeyedTopicReader;
import dev.freshet.environments.EnvironmentPool;
import dev.freshet.environments.EvaluationThread;
import dev.freshet.learning.evaluation.EvaluationResult;
import dev.freshet.policy.Policy;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.config.EvaluationSettings;
import dev.freshet.schemas.util.RandomStreams;
import dev.freshet.schemas.wire.EvaluationStatus;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.apache.kafka.common.errors.RetriableException;

/**
 * Evaluates a running learner's policy on a background thread. It asks the learner to freeze a
 * version, runs the episodes, and sends the result back as a command, which the journal records.
 */
public final class TrainingEvaluator implements AutoCloseable {
  /** Hashed into the seed. It differs from the streams of the actors and of {@code evaluate}. */
  private static final String RANDOM_STREAM = "training evaluation";

  private static final Duration POLL_INTERVAL = Duration.ofMillis(50);
  private static final Duration MIN_PAUSE = Duration.ofMillis(250);
  private static final Duration RESPONSE_TIMEOUT = Duration.ofSeconds(10);
  private static final Duration STUCK_THRESHOLD = Duration.ofSeconds(60);

  /** With {@code interval: auto}, a pause lasts this many times as long as the episodes took. */
  private static final int PAUSE_FACTOR = 19;

  /** It also lasts this fraction of the run's age, so that a long run journals few evaluations. */
  private static final int AGE_DIVISOR = 100;

  private final Config config;
  private final EvaluationSettings settings;
  private final EvaluationProtocol protocol;
  private final Topics topics;
  private final int pauseScale;
  private final ControlClient control;
  private final InputLayer.Script.Runner scriptRunner;
  private final EvaluationThread thread;
  private final CountDownLatch runEnded = new CountDownLatch(1);
  private final Queue<String> warnings = new ConcurrentLinkedQueue<>();
  private long nextEpisodeIndex;
  private long lastVersion = -1;
  private final long creationNanos = System.nanoTime();
  private long nextStartNanos = creationNanos;
  private boolean hasWarnedOfInvalidReturn;
  private boolean hasWarnedOfProblem;

  /**
   * Creates an evaluator for a config that enables evaluation.
   *
   * @param target the mean return that ends the run, if any does
   * @param pauseScale multiplies the pauses of {@code interval: auto}, for a learner that shares
   *     its thread
   */
  public TrainingEvaluator(
      Config config,
      Optional<Double> target,
      Topics topics,
      ControlClient control,
      EnvironmentPool environments,
      InputLayer.Script.Runner scriptRunner,
      int pauseScale) {
    this.pauseScale = pauseScale;
    this.config = config;
    this.topics = topics;
    this.control = control;
    this.scriptRunner = scriptRunner;
    settings = config.evaluation().orElseThrow();
    protocol = new EvaluationProtocol(settings.episodes(), target);
    thread =
        new EvaluationThread(
            config.env().orElseThrow(), environments, settings.maxSteps(), this::runEvaluations);
  }

  /** Starts the thread. Call once the learner has reported its progress. */
  public void start() {
    thread.start();
  }

  /** Returns whether {@code progress} has the evaluation of an ended run's policy. */
  public static boolean hasFinalEvaluation(Progress progress) {
    return progress.getEvaluation() != null && progress.getEvaluation().getServing() != null;
  }

  private Progress getProgress() {
    return control.getProgressTracker().getLatestProgress().orElseThrow();
  }

  private long getEvaluationCount() {
    EvaluationStatus status = getProgress().getEvaluation();
    return status == null ? 0 : status.getCount();
  }

  private void runEvaluations() throws InterruptedException {
    // A resumed run does not repeat the initial states of its earlier evaluations.
    nextEpisodeIndex = getEvaluationCount() * protocol.getMaxEpisodes();
    try (KeyedTopicReader frozenPolicies =
        new KeyedTopicReader(topics, topics.weights(), Topics.getEvaluationKey(config.policy()))) {
      while (true) {
        boolean isFinal = runEnded.await(POLL_INTERVAL.toMillis(), TimeUnit.MILLISECONDS);
        Progress progress = getProgress();
        if (hasFinalEvaluation(progress)
            || (progress.getEvaluation() != null && ProgressTracker.isSolved(progress))) {
          return;
        }
        if ((isFinal || isDue(progress)) && !evaluateOnce(frozenPolicies) && isFinal) {
          return;
        }
      }
    }
  }

  private boolean isDue(Progress progress) {
    boolean servesLatest = progress.getPinned() == null && progress.getRollout() == null;
    long version = servesLatest ? progress.getVersion() : progress.getPublished();
    // Startup has priority over the initial weights, unless the run stays on them.
    boolean hasStarted =
        version > 0 || progress.getEpisodes() >= Config.Stop.RETURN_WINDOW_EPISODES;
    return hasStarted
        && System.nanoTime() - nextStartNanos >= 0
        && Math.abs(version - lastVersion) >= settings.interval().orElse(1L);
  }

  /** Returns false if the episodes gave no usable result. */
  private boolean evaluateOnce(KeyedTopicReader frozenPolicies) throws InterruptedException {
    thread.openEnvironment();
    long previousCount = getEvaluationCount();
    Optional<byte[]> policyBytes = requestFrozenPolicy(frozenPolicies);
    if (policyBytes.isEmpty()) {
      return true;
    }
    long startNanos = System.nanoTime();
    Policy policy = new Policy(PolicyFile.decode(policyBytes.get()), scriptRunner);
    EvaluationResult result =
        protocol.evaluatePolicy(
            EvaluationResult.computeDigest(policyBytes.get()),
            () ->
                thread.runEpisode(
                    policy,
                    RandomStreams.createGenerator(
                        config.seed(), RANDOM_STREAM, nextEpisodeIndex++)));
    lastVersion = policy.version();
    long endNanos = System.nanoTime();
    nextStartNanos = endNanos + computePauseNanos(startNanos, endNanos);
    if (!Double.isFinite(result.meanReturn())) {
      if (!hasWarnedOfInvalidReturn) {
        warnings.add(
            "the evaluation of version "
                + lastVersion
                + " was discarded, because the environment returned a reward or observation that is not finite");
      }
      hasWarnedOfInvalidReturn = true;
      return false;
    }
    control.submitCommand(Verb.EVALUATED, result.toArgument());
    while (getEvaluationCount() == previousCount
        && System.nanoTime() - endNanos < RESPONSE_TIMEOUT.toNanos()) {
      control.getProgressTracker().awaitEvent(POLL_INTERVAL);
    }
    return true;
  }

  private long computePauseNanos(long startNanos, long endNanos) {
    long minPauseNanos = Math.max(MIN_PAUSE.toNanos(), (endNanos - creationNanos) / AGE_DIVISOR);
    return settings.interval().isPresent()
        ? 0
        : pauseScale * Math.max(minPauseNanos, PAUSE_FACTOR * (endNanos - startNanos));
  }

  /** Returns empty if the learner or Kafka does not respond in time. */
  private Optional<byte[]> requestFrozenPolicy(KeyedTopicReader frozenPolicies) {
    long startNanos = System.nanoTime();
    try {
      frozenPolicies.seekToEnd();
      control.submitCommand(Verb.EVALUATE, "");
      while (System.nanoTime() - startNanos < RESPONSE_TIMEOUT.toNanos()) {
        List<byte[]> values = frozenPolicies.poll();
        if (!values.isEmpty()) {
          return Optional.of(values.getLast());
        }
      }
    } catch (RetriableException e) {
      // The run waits out a broker outage, and its health monitor reports it.
    }
    return Optional.empty();
  }

  /** Requests one last evaluation. Call after the learner has applied {@code END}. */
  public void requestFinalEvaluation() {
    runEnded.countDown();
  }

  /**
   * Passes new warnings to {@code warningHandler}, and returns whether the evaluator is still
   * working. Call periodically, from one thread.
   *
   * @throws FailureException if it has failed, and the run needs it to reach a target
   */
  public boolean checkRunning(Consumer<String> warningHandler) {
    boolean alive = thread.isAlive();
    for (String warning = warnings.poll(); warning != null; warning = warnings.poll()) {
      warningHandler.accept(warning);
    }
    Optional<String> problem =
        thread
            .findFailure()
            .map(error -> "failed: " + (error.getMessage() == null ? error : error.getMessage()))
            .or(() ->
                thread
                    .findCurrentCall()
                    .filter(call -> call.duration().compareTo(STUCK_THRESHOLD) > 0)
                    .map(call ->
                        "is stuck: the environment's %s has not returned for %s s"
                            .formatted(call.methodName(), call.duration().toSeconds())));
    if (problem.isPresent()) {
      String message =
          "evaluation, which uses its own instance of the environment and is disabled by evaluation=none, "
              + problem.get();
      if (thread.findFailure().isPresent()
          && protocol.target().isPresent()
          && runEnded.getCount() > 0) {
        throw new FailureException(message, thread.findFailure().get());
      }
      if (!hasWarnedOfProblem) {
        warningHandler.accept(message);
      }
      hasWarnedOfProblem = true;
    }
    return alive && problem.isEmpty();
  }

  @Override
  public void close() {
    thread.close();
  }
}
