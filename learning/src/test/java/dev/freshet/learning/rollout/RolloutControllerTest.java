package dev.freshet.learning.rollout;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.learning.ReleaseFixtures;
import dev.freshet.policy.Action;
import dev.freshet.policy.Policy;
import dev.freshet.policy.format.Canary;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.ChunkBuilder;
import dev.freshet.schemas.decision.DecisionRecord;
import dev.freshet.schemas.wire.Answer;
import dev.freshet.schemas.wire.Outcome;
import dev.freshet.schemas.wire.RolloutStatus;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.function.Predicate;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Drives a bandit's learner with a service in which only action 0 earns a reward. */
class RolloutControllerTest {
  private final RandomGenerator random = new SplittableRandom(0);
  private LearnerConfig config;
  private Learner learner;
  private long offset;
  private int candidateDecisions;

  /** Whether another source claims that only action 1 earns a reward. */
  private boolean poisoned;

  private boolean restoresOften;

  private void startLearner(String... overrides) {
    config =
        InputFixtures.createConfig(
            "bandit",
            Stream.concat(
                    Stream.of(
                        "algorithm.learning_rate=0.01",
                        "algorithm.exploration={floor: 0.3, updates: 40}",
                        "replay.samples_per_insert=1",
                        "rollout={strategy: canary, traffic: 0.3, interval: 50, min_samples: 20, screening_samples: 100}"),
                    Stream.of(overrides))
                .toArray(String[]::new));
    learner = new Learner(config);
  }

  @AfterEach
  void closeLearner() {
    learner.close();
  }

  private RolloutStatus getStatus() {
    return learner.progress().getRollout();
  }

  private Answer applyCommand(String command) {
    learner.processInput(InputFixtures.createCommand("command " + offset++, command));
    return learner.getCommandResponses().getLast();
  }

  private Chunk createDecision(String actor, Action action, double reward, long version) {
    List<Chunk> chunks = new ArrayList<>();
    float[] context = InputFixtures.createConstantObservation();
    new ChunkBuilder(
            new Chunk.Origin("p", actor, actor + offset), config.general().spaces(), 1, chunks::add)
        .addStep(
            new ChunkBuilder.Step(
                context, action.values(), action.logProb(), 0, context, true, false),
            OptionalLong.of(version));
    Chunk chunk = chunks.getFirst();
    return new DecisionRecord(chunk.withOrigin(chunk.origin(), Optional.of("id" + offset)))
        .toRewardedChunk(new double[] {reward}, 0);
  }

  private void sendChunk(Chunk chunk) {
    learner.processInput(
        new LearnerInput.ChunkInput(new LearnerInput.Position(0, offset++), chunk, true));
  }

  private void serveUntil(Predicate<RolloutStatus> condition) {
    for (int decision = 0; !condition.test(getStatus()); decision++) {
      assertThat(decision).as("decisions until the condition, at %s", getStatus()).isLessThan(5000);
      Optional<Canary> canary = ReleaseFixtures.findCanary(learner);
      boolean isCandidate = canary.isPresent() && random.nextDouble() < canary.get().traffic();
      candidateDecisions += isCandidate ? 1 : 0;
      Policy policy =
          new Policy(
              isCandidate
                  ? canary.get().candidate()
                  : PolicyFile.decode(learner.encodeServingPolicy()));
      Action action = policy.explore(InputFixtures.createConstantObservation(), random);
      Chunk chunk =
          createDecision("service", action, action.index() == 0 ? 1 : 0, policy.version());
      sendChunk(
          canary
              .map(trial ->
                  ReleaseFixtures.markChunk(
                      chunk, trial.trialId(), policy.version(), chunk.ending()))
              .orElse(chunk));
      for (int index = 0; poisoned && index < 2; index++) {
        // An impossible probability keeps these out of the screening, so that trials must stop
        // them.
        sendChunk(
            createDecision("rogue", new Action(new float[] {index}, 1), index == 1 ? 3 : -3, 0));
      }
      if (restoresOften && decision % 37 == 0) {
        try (Learner previous = learner) {
          learner = new Learner(config);
          learner.restoreState(previous.snapshotState());
          assertThat(InputFixtures.getStateBytes(learner))
              .containsExactlyEntriesOf(InputFixtures.getStateBytes(previous));
        }
      }
    }
  }

  private int getServedAction() {
    return new Policy(PolicyFile.decode(learner.encodePublication()))
        .act(InputFixtures.createConstantObservation())
        .index();
  }

  @Test
  void promotesBetterCandidateAndWithholdsIdenticalOne() {
    startLearner();
    restoresOften = true;
    serveUntil(status -> status.getCandidateVersion() != null);
    assertThat(getStatus().getScreening()).isTrue();
    assertThat(ReleaseFixtures.findCanary(learner)).isEmpty();
    assertThat(learner.getServingVersion()).isZero();
    serveUntil(status -> status.getPromotions() == 1);
    assertThat(learner.getServingVersion()).isEqualTo(50);
    assertThat(getServedAction()).isZero();
    candidateDecisions = 0;
    serveUntil(status -> status.getInconclusive() == 2);
    assertThat(candidateDecisions).isZero();
    assertThat(learner.progress().getLedger().getStale()).isZero();
  }

  @Test
  void rollsLearnerBackAfterRepeatedRejections() {
    startLearner("rollout.rollback_after=2", "rollout.screening_samples=0");
    serveUntil(status -> status.getPromotions() == 1);
    applyCommand("ROLLBACK stable");
    poisoned = true;
    serveUntil(status -> status.getRejections() == 1);
    assertThat(getStatus().getRollbacks()).isZero();
    serveUntil(status -> status.getRollbacks() == 1);
    assertThat(getStatus().getRejections()).isEqualTo(2);
    assertThat(getStatus().getPromotions()).isEqualTo(1);
    assertThat(getStatus().getLastEvent()).contains("was rejected", "rolled back to version 50");
    assertThat(
            new Policy(learner.exportPolicy())
                .act(InputFixtures.createConstantObservation())
                .index())
        .isZero();
  }

  @Test
  void screeningRejectsPoisonedCandidateBeforeItGetsTraffic() {
    startLearner("rollout.screening_samples=400");
    serveUntil(status -> status.getPromotions() == 1);
    applyCommand("ROLLBACK stable");
    poisoned = true;
    candidateDecisions = 0;
    serveUntil(status -> status.getRejections() == 2);
    assertThat(candidateDecisions).isZero();
    assertThat(getStatus().getLastEvent()).contains("estimated gain");
    assertThat(getServedAction()).isZero();
  }

  @Test
  void commandsPromoteCandidateAndPinWithdrawsIt() {
    startLearner("rollout.screening_samples=0");
    applyCommand("SAVE first");
    applyCommand("SAVE candidate");
    serveUntil(status -> status.getCandidateVersion() != null);
    applyCommand("SET rollout.traffic=0.5");
    assertThat(ReleaseFixtures.findCanary(learner).orElseThrow().traffic())
        .as("fixed for a trial")
        .isEqualTo(0.3);
    applyCommand("PURGE id=1 offsets=..0");
    assertThat(applyCommand("PROMOTE 49").getOutcome()).isEqualTo(Outcome.REFUSED);
    assertThat(applyCommand("PROMOTE candidate").getOutcome()).isEqualTo(Outcome.APPLIED);
    assertThat(learner.getServingVersion()).isEqualTo(50);
    serveUntil(status -> status.getCandidateVersion() != null);
    applyCommand("PIN first");
    assertThat(learner.getServingVersion()).isZero();
    assertThat(ReleaseFixtures.findCanary(learner)).isEmpty();
    applyCommand("UNPIN");
    assertThat(learner.getServingVersion()).isEqualTo(50);
    applyCommand("SET rollout.strategy=latest");
    assertThat(learner.getServingVersion()).isEqualTo(learner.getVersion());
    assertThat(applyCommand("PROMOTE first").getMessage())
        .contains("requires rollout.strategy=canary");
  }
}
