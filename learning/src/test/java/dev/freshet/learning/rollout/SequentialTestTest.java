package dev.freshet.learning.rollout;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.InputFixtures;
import dev.freshet.schemas.config.RolloutSettings;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.function.Function;
import java.util.random.RandomGenerator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class SequentialTestTest {
  private static final RolloutSettings DECISIONS =
      InputFixtures.createConfig("bandit").general().rollout();
  private static final RolloutSettings EPISODES =
      InputFixtures.createConfig("dqn").general().rollout();

  private interface OutcomeSource {
    double sampleOutcome(RandomGenerator random, String actor, boolean isCandidate);
  }

  /** One outcome in four is from the actor "small", and the rest are from "large". */
  private static Verdict runTrial(int seed, RolloutSettings settings, OutcomeSource source) {
    RandomGenerator random = new SplittableRandom(seed);
    SequentialTest test = new SequentialTest();
    Optional<Verdict> verdict = Optional.empty();
    for (int i = 0; verdict.isEmpty(); i++) {
      boolean isCandidate = random.nextDouble() < settings.traffic();
      String actor = i % 4 == 0 ? "small" : "large";
      verdict =
          test.addOutcome(
              actor, isCandidate, source.sampleOutcome(random, actor, isCandidate), settings);
    }
    return verdict.get();
  }

  private static Map<Verdict.Type, Long> countVerdicts(
      RolloutSettings settings, OutcomeSource source) {
    return IntStream.range(0, 1000)
        .mapToObj(seed -> runTrial(seed, settings, source).type())
        .collect(Collectors.groupingBy(Function.identity(), Collectors.counting()));
  }

  private static OutcomeSource createClicks(double stableRate, double candidateRate) {
    return (random, actor, isCandidate) ->
        random.nextDouble() < (isCandidate ? candidateRate : stableRate) ? 1 : 0;
  }

  private static OutcomeSource createReturns(double stableMean, double candidateMean) {
    return (random, actor, isCandidate) ->
        random.nextGaussian(isCandidate ? candidateMean : stableMean, 60);
  }

  @Test
  void rejectsCandidateThatIs20PercentWorse() {
    assertThat(countVerdicts(DECISIONS, createClicks(0.3, 0.24)).get(Verdict.Type.REJECTED))
        .isGreaterThan(950);
    assertThat(countVerdicts(EPISODES, createReturns(-200, -240)).get(Verdict.Type.REJECTED))
        .isGreaterThan(950);
  }

  @Test
  void promotesCandidateThatIs10PercentBetter() {
    assertThat(countVerdicts(DECISIONS, createClicks(0.3, 0.33)).get(Verdict.Type.PASSED))
        .isGreaterThan(900);
    assertThat(countVerdicts(EPISODES, createReturns(-200, -180)).get(Verdict.Type.PASSED))
        .isGreaterThan(900);
  }

  @Test
  void keepsSignificanceLevelUnderContinuousMonitoring() {
    assertThat(countVerdicts(EPISODES, createReturns(-200, -200)).get(Verdict.Type.INCONCLUSIVE))
        .isGreaterThan(950);
  }

  @Test
  void rejectsCandidateThatOnlyTheLargerPoisonedSourceFavors() {
    OutcomeSource poisoned =
        (random, actor, isCandidate) ->
            random.nextDouble() < (isCandidate == actor.equals("large") ? 0.8 : 0.2) ? 1 : 0;
    assertThat(countVerdicts(DECISIONS, poisoned).get(Verdict.Type.REJECTED)).isGreaterThan(990);
  }

  @Test
  void oneExtremeOutcomeDoesNotPromoteWorseCandidate() {
    for (int position : new int[] {0, 19, 25}) {
      int[] candidateCount = {0};
      OutcomeSource glitched =
          (random, actor, isCandidate) ->
              isCandidate && candidateCount[0]++ == position
                  ? 1e30
                  : createReturns(200, 190).sampleOutcome(random, actor, isCandidate);
      assertThat(runTrial(position, EPISODES, glitched).type()).isNotEqualTo(Verdict.Type.PASSED);
    }
  }

  @Test
  void endsAtMinSamplesWhenOutcomesAreConstant() {
    assertThat(runTrial(0, EPISODES, (random, actor, isCandidate) -> 500))
        .matches(verdict -> verdict.type() == Verdict.Type.INCONCLUSIVE)
        .matches(verdict -> verdict.reason().contains("over 20 outcomes"));
  }
}
