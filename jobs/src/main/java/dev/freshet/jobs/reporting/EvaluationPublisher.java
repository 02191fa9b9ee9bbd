package dev.freshet.jobs.reporting;

import dev.freshet.client.Topics;
import dev.freshet.connectors.sink.OutputRecord;
import dev.freshet.learning.evaluation.EvaluationRegistry;
import dev.freshet.learning.evaluation.EvaluationRegistry.FrozenPolicy;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Publishes the version that awaits evaluation, and the best one so far. Not checkpointed. */
public final class EvaluationPublisher {
  private final String policy;
  private final EvaluationRegistry evaluations;
  private final Consumer<OutputRecord> output;
  private @Nullable FrozenPolicy publishedPending;
  private @Nullable FrozenPolicy publishedBest;
  private long reportedCount;

  public EvaluationPublisher(
      String policy, EvaluationRegistry evaluations, Consumer<OutputRecord> output) {
    this.policy = policy;
    this.evaluations = evaluations;
    this.output = output;
  }

  /** Publishes what has changed since the last call, and returns whether there is a new result. */
  @SuppressWarnings("ReferenceEquality") // A repeated request must be answered again.
  public boolean publishChanges() {
    FrozenPolicy pending = evaluations.getPendingPolicy();
    if (pending != null && pending != publishedPending) {
      publishPolicy(Topics.getEvaluationKey(policy), pending);
    }
    publishedPending = pending;
    if (evaluations.getEvaluationCount() == reportedCount) {
      return false;
    }
    reportedCount = evaluations.getEvaluationCount();
    FrozenPolicy best = evaluations.getBestPolicy().orElseThrow();
    if (best != publishedBest) {
      publishPolicy(Topics.getBestPolicyKey(policy), best);
    }
    publishedBest = best;
    return true;
  }

  private void publishPolicy(String key, FrozenPolicy frozen) {
    output.accept(new OutputRecord(OutputRecord.Destination.WEIGHTS, key, frozen.policyBytes()));
  }
}
