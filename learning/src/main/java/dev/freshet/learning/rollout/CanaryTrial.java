package dev.freshet.learning.rollout;

import dev.freshet.learning.control.SavedModel;
import dev.freshet.policy.LoggedDecision;
import dev.freshet.policy.Policy;
import dev.freshet.policy.format.Canary;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.util.Sha256;
import dev.freshet.schemas.wire.RolloutStatus;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** One candidate's comparison with the stable version: an optional screening, then live traffic. */
final class CanaryTrial {

  final SavedModel candidate;

  /** Depends on both policy files, because a restored learner can reuse a version number. */
  final int id;

  /** Fixed, because a change would give the two arms different shares of a drifting reward. */
  final double traffic;

  private final SavedModel stable;
  private final CandidateScreen screen = new CandidateScreen();
  private final EpisodeQueue episodes = new EpisodeQueue();
  private final SequentialTest test = new SequentialTest();
  private boolean screening;

  /** The stable version and the candidate, decoded when screening first needs them. */
  private List<Policy> policies = List.of();

  CanaryTrial(SavedModel stable, SavedModel candidate, double traffic, boolean screening) {
    this.traffic = traffic;
    this.stable = stable;
    this.candidate = candidate;
    this.screening = screening;
    MessageDigest digest = Sha256.createDigest();
    digest.update(stable.policyBytes());
    id =
        ByteBuffer.wrap(digest.digest(candidate.policyBytes())).getInt()
            >>> Integer.numberOfLeadingZeros(Canary.MAX_TRIAL_ID);
  }

  boolean isScreening() {
    return screening;
  }

  /** Takes a valid chunk that is not a duplicate, and returns the trial's conclusion, if any. */
  Optional<Verdict> addChunk(Chunk chunk, Config config) {
    if (screening) {
      return screenDecision(chunk, config);
    }
    // An unmarked chunk is from before the trial, or from a client that assigns no traffic.
    if (!chunk.columns().containsKey(Column.TRIAL)
        || chunk.getColumnBuffer(Column.TRIAL).getInt() != id) {
      return Optional.empty();
    }
    long version = chunk.version().orElse(-1);
    boolean isCandidate = version == candidate.version();
    if (!isCandidate && version != stable.version()) {
      return Optional.empty();
    }
    if (chunk.columns().containsKey(Column.LAG)) {
      // The join finalizes every decision after the same delay, so pending rewards cause no bias.
      double reward = 0;
      for (ByteBuffer rewards = chunk.getColumnBuffer(Column.REWARD); rewards.hasRemaining(); ) {
        reward += rewards.getFloat();
      }
      return test.addOutcome(chunk.origin().actor(), isCandidate, reward, config.rollout());
    }
    episodes.addChunk(chunk, isCandidate);
    for (Optional<EpisodeQueue.Outcome> next = episodes.pollOutcome();
        next.isPresent();
        next = episodes.pollOutcome()) {
      EpisodeQueue.Outcome outcome = next.get();
      Optional<Verdict> verdict =
          test.addOutcome(
              outcome.actor(), outcome.isCandidate(), outcome.episodeReturn(), config.rollout());
      if (verdict.isPresent()) {
        return verdict;
      }
    }
    return Optional.empty();
  }

  private Optional<Verdict> screenDecision(Chunk chunk, Config config) {
    LoggedDecision decision;
    try {
      decision = LoggedDecision.fromChunk(chunk, config.spaces());
    } catch (InputException e) {
      // The learner can train on a step that an estimate cannot use.
      return Optional.empty();
    }
    if (policies.isEmpty()) {
      policies =
          Stream.of(stable, candidate)
              .map(model -> new Policy(PolicyFile.decode(model.policyBytes())))
              .toList();
    }
    Optional<Verdict> verdict =
        screen.addDecision(
            decision, policies.get(0), policies.get(1), config.rollout().screeningSamples());
    screening = verdict.isEmpty();
    return verdict.filter(result -> result.type() != Verdict.Type.PASSED);
  }

  void fillStatus(RolloutStatus status) {
    ArmComparison arms = test.overall;
    status.setCandidateVersion(candidate.version());
    status.setScreening(screening);
    status.setStableSamples(arms.stable.getCount());
    status.setCandidateSamples(arms.candidate.getCount());
    status.setStableMean(arms.stable.getCount() == 0 ? null : arms.stable.getMean());
    status.setCandidateMean(arms.candidate.getCount() == 0 ? null : arms.candidate.getMean());
  }

  void writeTo(DataOutput out) throws IOException {
    out.writeBoolean(screening);
    screen.writeTo(out);
    episodes.writeTo(out);
    test.writeTo(out);
  }

  void readFrom(DataInput in) throws IOException {
    screening = in.readBoolean();
    screen.readFrom(in);
    episodes.readFrom(in);
    test.readFrom(in);
  }
}
