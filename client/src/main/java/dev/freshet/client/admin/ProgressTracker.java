package dev.freshet.client.admin;

import static java.util.Objects.requireNonNullElse;

import dev.freshet.client.Topics;
import dev.freshet.client.kafka.ConsumerLoop;
import dev.freshet.client.kafka.KeyedTopicReader;
import dev.freshet.client.kafka.SharedTopicReader;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicSubscription;
import dev.freshet.schemas.wire.EvaluationStatus;
import dev.freshet.schemas.wire.Progress;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * An {@link EventAggregator} that consumes one policy's events on a background thread. Progress
 * output, stop conditions and the run summary all read it.
 */
public final class ProgressTracker extends EventAggregator implements AutoCloseable {
  private final TopicSubscription subscription;

  /** Starts consuming the events topic at {@code offset}. */
  public ProgressTracker(Topics topics, String policy, long offset) {
    subscription =
        new ConsumerLoop(
            "events",
            new KeyedTopicReader(topics, topics.events(), policy),
            reader -> reader.seek(offset),
            reader -> ConsumerLoop.processEachRecord(reader.poll(), this::applyEvent));
  }

  private ProgressTracker(SharedTopicReader events, String policy) {
    subscription = events.subscribe(policy, this::applyEvent);
  }

  /**
   * Starts consuming at the current end of the events topic.
   *
   * @throws FailureException if Kafka does not respond within {@code timeout}
   */
  public static ProgressTracker startAtEnd(Topics topics, String policy, Duration timeout) {
    Optional<SharedTopicReader> shared = SharedTopicReader.find(topics, topics.events());
    if (shared.isPresent()) {
      return new ProgressTracker(shared.get(), policy);
    }
    try (TopicInspector inspector = new TopicInspector(topics, timeout)) {
      return new ProgressTracker(topics, policy, inspector.getEndOffsets(topics.events()).get(0));
    }
  }

  /**
   * Returns whether an evaluated version has been confirmed to meet the target or, in a run without
   * evaluation, whether the mean return of 10 consecutive training episodes has ever reached it.
   */
  public static boolean isSolved(Progress progress) {
    if (progress.getEvaluation() != null) {
      return progress.getEvaluation().getSolved();
    }
    Double best = progress.getBestMeanReturn();
    Double target = progress.getTargetReturn();
    return best != null && target != null && best >= target;
  }

  /**
   * Returns the mean return to report at the end of a run. For a solved run it is the mean that met
   * the target, because later training episodes can be worse.
   */
  public static @Nullable Double getFinalMeanReturn(Progress progress) {
    if (!isSolved(progress)) {
      return progress.getMeanReturn();
    }
    EvaluationStatus evaluation = progress.getEvaluation();
    if (evaluation == null) {
      return progress.getBestMeanReturn();
    }
    return requireNonNullElse(evaluation.getServing(), evaluation.getBest()).getMeanReturn();
  }

  /** Returns the number of steps received, excluding duplicates and demonstrations. */
  public static long countEnvSteps(Progress progress) {
    return progress.getLedger().getReceived()
        - progress.getLedger().getDuplicate()
        - progress.getDemonstrations();
  }

  @Override
  public void close() {
    subscription.close();
  }
}
