package dev.freshet.learning;

import dev.freshet.learning.evaluation.EvaluationRegistry;
import dev.freshet.learning.evaluation.EvaluationResult;
import dev.freshet.policy.format.Canary;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.wire.Verb;
import java.util.Optional;
import java.util.OptionalLong;

/** Inputs that depend on what a learner has published: evaluation results and canary traffic. */
public final class ReleaseFixtures {
  private ReleaseFixtures() {}

  /** Returns the candidate that the learner offers traffic to. */
  public static Optional<Canary> findCanary(Learner learner) {
    return learner.getConfig().general().rollout().canary()
        ? PolicyFile.decode(learner.encodePublication())
            .canary()
            .filter(canary -> canary.traffic() > 0)
        : Optional.empty();
  }

  /** Returns the command that reports {@code meanReturn} for the learner's frozen version. */
  public static LearnerInput createEvaluationResult(
      Learner learner, double meanReturn, double confirmedReturn) {
    EvaluationRegistry.FrozenPolicy pending = learner.getEvaluations().getPendingPolicy();
    String digest =
        EvaluationResult.computeDigest(pending == null ? new byte[0] : pending.policyBytes());
    return InputFixtures.createCommand(
        "result",
        "EVALUATED "
            + new EvaluationResult(digest, 10, meanReturn, meanReturn, confirmedReturn, Double.NaN)
                .toArgument());
  }

  /** Returns {@code chunk} as {@code version} would have sent it in a trial. */
  public static Chunk markChunk(Chunk chunk, int trialId, long version, Chunk.Ending ending) {

    return new Chunk(
            chunk.origin(),
            chunk.sequence(),
            chunk.episode(),
            chunk.label(),
            OptionalLong.of(version),
            chunk.steps(),
            ending,
            chunk.columns())
        .withTrialId(trialId);
  }

  /**
   * Completes an evaluation result, or assigns a chunk to an arm of the current trial. The trial id
   * decides whether its candidate is better or worse.
   */
  static LearnerInput adaptInput(Learner learner, LearnerInput input) {
    if (input instanceof LearnerInput.CommandInput command
        && command.command().getVerb() == Verb.EVALUATED) {
      long version = learner.getVersion();
      return createEvaluationResult(
          learner, (double) (version % 7), version % 3 == 0 ? 1 : Double.NaN);
    }
    if (!(input instanceof LearnerInput.ChunkInput steps)) {
      return input;
    }
    InputFixtures.runPendingUpdates(learner);
    return findCanary(learner)
        .map(canary -> assignChunk(steps, canary, learner.getServingVersion()))
        .orElse(steps);
  }

  private static LearnerInput.ChunkInput assignChunk(
      LearnerInput.ChunkInput input, Canary canary, long stableVersion) {
    Chunk chunk = input.chunk();
    boolean isCandidate = chunk.episode() % 2 == 0;
    double episodeReturn = isCandidate == (canary.trialId() % 2 == 0) ? 1 : 0;
    Chunk.Ending ending = chunk.ending();
    return new LearnerInput.ChunkInput(
        input.position(),
        markChunk(
            chunk,
            canary.trialId(),
            isCandidate ? canary.candidate().description().version() : stableVersion,
            ending.totals() == null
                ? ending
                : new Chunk.Ending(
                    ending.terminated(),
                    ending.truncated(),
                    new Chunk.Totals(episodeReturn, ending.totals().steps()))),
        input.valid());
  }
}
