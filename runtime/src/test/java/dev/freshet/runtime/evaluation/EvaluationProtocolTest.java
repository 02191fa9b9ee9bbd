package dev.freshet.runtime.evaluation;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.environments.EvaluationThread.Episode;
import dev.freshet.learning.evaluation.EvaluationResult;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntToDoubleFunction;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class EvaluationProtocolTest {
  private static final EvaluationProtocol PROTOCOL =
      new EvaluationProtocol(10, Optional.of(-200.0));

  private static EvaluationResult evaluateReturns(IntToDoubleFunction returnOfEpisode) {
    AtomicInteger index = new AtomicInteger();
    return PROTOCOL.evaluatePolicy(
        "digest", () -> new Episode(returnOfEpisode.applyAsDouble(index.getAndIncrement()), false));
  }

  private static long countConfirmations(double mean) {
    RandomGenerator random = new SplittableRandom(0);
    return IntStream.range(0, 1000)
        .filter(_ -> evaluateReturns(_ -> random.nextGaussian(mean, 90)).isConfirmed())
        .count();
  }

  @Test
  void confirmsOnlyOnFreshEpisodes() {
    assertThat(evaluateReturns(episode -> episode < 10 ? 0 : -150))
        .isEqualTo(new EvaluationResult("digest", 30, -150, -150, -200, Double.NaN));
    assertThat(evaluateReturns(episode -> episode < 10 ? 0 : -201).isConfirmed()).isFalse();
  }

  @Test
  void episodeWithoutOutcomeCountsAsFailure() {
    Iterator<Double> outcomes = List.of(1.0, 0.0, Double.NaN, 1.0).iterator();
    EvaluationResult result =
        new EvaluationProtocol(4, Optional.empty())
            .evaluatePolicy("digest", () -> new Episode(0, false, outcomes.next()));

    assertThat(result.successRate()).isEqualTo(0.5);
  }

  @Test
  void oneOutlierEpisodeAtAnyPositionChangesNoVerdict() {
    for (int position = 0; position < 40; position++) {
      int outlier = position;
      EvaluationResult poor =
          evaluateReturns(episode -> episode == outlier ? 1e30 : episode < 10 ? -100 : -300);
      assertThat(poor.isConfirmed()).isFalse();
      assertThat(poor.score()).isEqualTo(-300);
      assertThat(evaluateReturns(episode -> episode == outlier ? 1e30 : -100).isConfirmed())
          .isTrue();
    }
  }

  @Test
  void separatesNoisyPoliciesAroundTarget() {
    assertThat(countConfirmations(-215)).isLessThan(5);
    assertThat(countConfirmations(-150)).isGreaterThan(850);
  }

  @Test
  void neverConfirmsAssistedOrNonFiniteEpisodes() {
    assertThat(PROTOCOL.evaluatePolicy("digest", () -> new Episode(0, true)).isConfirmed())
        .isFalse();
    assertThat(
            evaluateReturns(episode -> episode == 25 ? Double.POSITIVE_INFINITY : 0).isConfirmed())
        .isFalse();
  }
}
