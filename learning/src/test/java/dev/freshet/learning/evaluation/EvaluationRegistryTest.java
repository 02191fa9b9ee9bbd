package dev.freshet.learning.evaluation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.InputFixtures;
import dev.freshet.learning.Learner;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.LearnerInput;
import dev.freshet.learning.ReleaseFixtures;
import dev.freshet.schemas.wire.EvaluationStatus;
import dev.freshet.schemas.wire.EvaluationSummary;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class EvaluationRegistryTest {
  private final LearnerConfig config =
      InputFixtures.createConfig("dqn", "env=any", "stop.mean_return=100");
  private final Learner learner =
      InputFixtures.trained(config, InputFixtures.random(config, 0, 50));
  private int commandCount;

  @AfterEach
  void closeLearner() {
    learner.close();
  }

  private void applyCommand(String command) {
    learner.processInput(InputFixtures.createCommand("id" + commandCount++, command));
    InputFixtures.runPendingUpdates(learner);
  }

  /** Training continues while the version is evaluated. */
  private byte[] evaluateVersion(double meanReturn, double confirmedReturn) {
    byte[] policy = learner.encodeServingPolicy();
    applyCommand("EVALUATE");
    applyCommand("TRAIN 3");
    learner.processInput(
        ReleaseFixtures.createEvaluationResult(learner, meanReturn, confirmedReturn));
    return policy;
  }

  private EvaluationStatus getStatus() {
    return learner.progress().getEvaluation();
  }

  @Test
  void endedRunServesConfirmedVersionUntilTargetIsRaised() {
    evaluateVersion(120, Double.NaN);
    assertThat(getStatus().getSolved()).isFalse();
    long version = learner.getVersion();
    byte[] confirmed = evaluateVersion(110, 100);
    assertThat(learner.encodePublication()).isNotEqualTo(confirmed);
    applyCommand("END");
    assertThat(learner.encodePublication()).isEqualTo(confirmed);
    assertThat(getStatus().getServing())
        .isEqualTo(new EvaluationSummary(version, 10, 110.0, null))
        .isEqualTo(getStatus().getBest());

    try (Learner resumed =
        new Learner(LearnerConfig.parse(config.explicitYaml(), "stop.mean_return=105"))) {
      resumed.restoreState(learner.snapshotState());
      assertThat(resumed.progress().getEvaluation().getSolved()).isFalse();
      assertThat(resumed.getServingVersion()).isEqualTo(learner.getVersion());
    }
  }

  @Test
  void restoresSuccessRate() {
    String digest = EvaluationResult.computeDigest(learner.encodeServingPolicy());
    applyCommand("EVALUATE");
    applyCommand(
        "EVALUATED " + new EvaluationResult(digest, 10, 1, 1, Double.NaN, 0.7).toArgument());

    try (Learner restored = new Learner(config)) {
      restored.restoreState(learner.snapshotState());
      assertThat(restored.progress().getEvaluation().getLatest().getSuccessRate()).isEqualTo(0.7);
    }
  }

  @Test
  void keepsBestVersionAndDescribesOnlyFinalPolicyAsServing() {
    byte[] best = evaluateVersion(50, Double.NaN);
    evaluateVersion(20, Double.NaN);
    applyCommand("END");
    assertThat(getStatus().getServing()).isNull();
    evaluateVersion(30, Double.NaN);
    assertThat(getStatus().getServing()).as("another command followed the freeze").isNull();
    applyCommand("EVALUATE");
    learner.processInput(ReleaseFixtures.createEvaluationResult(learner, 40, Double.NaN));
    assertThat(getStatus().getServing())
        .isEqualTo(new EvaluationSummary(learner.getVersion(), 10, 40.0, null));
    assertThat(learner.getEvaluations().getBestPolicy().orElseThrow().policyBytes())
        .isEqualTo(best);
  }

  @Test
  void ignoresResultForOtherWeightsAndMalformedResult() {
    applyCommand("EVALUATE");
    LearnerInput outdated = ReleaseFixtures.createEvaluationResult(learner, 500, 100);
    applyCommand("TRAIN 1");
    applyCommand("EVALUATE");
    learner.processInput(outdated);
    applyCommand("EVALUATED 12 x");
    assertThat(getStatus().getCount()).isZero();
  }

  @Test
  void isEnabledByDefaultOnlyForNewRunWithSimulators() {
    assertThat(config.general().evaluation()).isPresent();
    for (String override : new String[] {"evaluation=none", "actors.hz=10", "actors.count=0"}) {
      assertThat(InputFixtures.createConfig("dqn", "env=any", override).general().evaluation())
          .as(override)
          .isEmpty();
    }
    assertThat(
            InputFixtures.createConfig("dqn", "env=any", "actors.hz=10", "evaluation.interval=5")
                .general()
                .evaluation())
        .isPresent();
    assertThat(config.withStoredValues(Map.of()).general().evaluation()).isEmpty();
  }
}
