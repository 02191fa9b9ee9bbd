package dev.freshet.runtime;

import dev.freshet.client.Topics;
import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.learning.compute.ScriptRunner;
import dev.freshet.runtime.evaluation.TrainingEvaluator;
import dev.freshet.runtime.storage.LockedRunDirectory;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.wire.EvaluationStatus;
import dev.freshet.schemas.wire.EvaluationSummary;
import dev.freshet.schemas.wire.Progress;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Predicate;
import org.apache.kafka.common.errors.RetriableException;
import org.jspecify.annotations.Nullable;

/** Connects a run's driver to its evaluator, if it has one, and keeps {@code best.safetensors}. */
final class EvaluationSupervisor implements AutoCloseable {
  private static final Duration WRITE_INTERVAL = Duration.ofSeconds(10);

  /** The time that a cancelled run allows for the evaluation of its final policy. */
  private static final Duration CANCELLED_TIMEOUT = Duration.ofSeconds(2);

  private final RunContext context;
  private final LockedRunDirectory directory;
  private final Topics topics;
  private final ScriptRunner scriptRunner;
  private @Nullable TrainingEvaluator evaluator;
  private Optional<EvaluationSummary> writtenBest = Optional.empty();
  private long lastWriteNanos = System.nanoTime();

  EvaluationSupervisor(RunContext context, LockedRunDirectory directory, Topics topics) {
    this.context = context;
    this.directory = directory;
    this.topics = topics;
    scriptRunner = new ScriptRunner(directory.files.getModuleFile());
  }

  /**
   * Starts an evaluator if the config enables one. {@code target} is a return that ends the run.
   */
  void startEvaluator(ControlClient control, Optional<Double> target) {
    Config config = context.config.general();
    if (config.evaluation().isPresent()) {
      evaluator =
          new TrainingEvaluator(
              config,
              target,
              topics,
              control,
              context.options.environments,
              scriptRunner,
              context.getTrialsPerThread());
      evaluator.start();
    }
  }

  /** Reports the evaluator's problems, and saves a new best policy. Call periodically. */
  void pollEvaluator(Progress progress) {
    if (evaluator != null) {
      evaluator.checkRunning(context.listener::onWarning);
    }
    if (System.nanoTime() - lastWriteNanos >= WRITE_INTERVAL.toNanos()
        && !findBest(progress).equals(writtenBest)) {
      try {
        writeBestPolicy(progress);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      } catch (RetriableException e) {
        // Kafka is unavailable, so a later call writes the file.
      }
    }
  }

  /**
   * Requests the evaluation of an ended run's policy.
   *
   * @return a condition that holds once it is complete or abandoned, or empty if there is no
   *     evaluator
   */
  Optional<Predicate<Progress>> requestFinalEvaluation() {
    TrainingEvaluator running = evaluator;
    if (running == null) {
      return Optional.empty();
    }
    running.requestFinalEvaluation();
    long deadlineNanos = System.nanoTime() + CANCELLED_TIMEOUT.toNanos();
    return Optional.of(progress ->
        TrainingEvaluator.hasFinalEvaluation(progress)
            || !running.checkRunning(context.listener::onWarning)
            || (context.isCancelled() && System.nanoTime() - deadlineNanos > 0));
  }

  /** Returns when the evaluator can send no further command. */
  void stopEvaluator() {
    if (evaluator != null) {
      evaluator.close();
      evaluator = null;
    }
  }

  private static Optional<EvaluationSummary> findBest(Progress progress) {
    return Optional.ofNullable(progress.getEvaluation()).map(EvaluationStatus::getBest);
  }

  /** Writes the best policy in the weights topic, if {@code progress} reports one. */
  void writeBestPolicy(Progress progress) throws IOException {
    lastWriteNanos = System.nanoTime();
    Optional<byte[]> published =
        findBest(progress)
            .flatMap(best ->
                WeightsSubscriber.readLatestWeights(
                    topics, Topics.getBestPolicyKey(context.getPolicy())));
    if (published.isPresent()) {
      directory.writePolicy(directory.files.getBestPolicyFile(), published.get());
      writtenBest = findBest(progress);
    }
  }

  @Override
  public void close() {
    stopEvaluator();
    scriptRunner.close();
  }
}
