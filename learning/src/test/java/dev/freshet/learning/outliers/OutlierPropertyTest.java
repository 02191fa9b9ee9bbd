package dev.freshet.learning.outliers;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.Learner;
import dev.freshet.learning.algorithms.Algorithms;
import dev.freshet.learning.outliers.SignTask.Fault;
import dev.freshet.learning.outliers.SignTask.Target;
import dev.freshet.schemas.wire.Progress;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** One outlier from 1e4 to 1e38, at any position, costs less than 5 points of accuracy. */
class OutlierPropertyTest {
  /** Set {@code -Dfreshet.outliers.seed} to test other positions and magnitudes. */
  private static final long SEED = Long.getLong("freshet.outliers.seed", 0);

  static Stream<Arguments> getCases() {
    return Algorithms.getNames().stream()
        .flatMap(name -> Stream.of(Arguments.of(name, false), Arguments.of(name, true)));
  }

  private static List<Fault> createFaults(SplittableRandom random) {
    List<Fault> faults = new ArrayList<>();
    for (boolean isFirstStep : new boolean[] {true, false}) {
      for (Target target :
          List.of(
              Target.REWARD, random.nextBoolean() ? Target.SIGN_FEATURE : Target.NOISE_FEATURE)) {
        double magnitude = Math.pow(10, random.nextDouble(4, 38));
        faults.add(
            new Fault(
                target,
                isFirstStep ? 0 : random.nextInt(SignTask.STEP_COUNT),
                (float) (random.nextBoolean() ? magnitude : -magnitude)));
      }
    }
    return faults;
  }

  private static double trainAndMeasure(SignTask task, Fault fault) {
    try (Learner learner = task.train(fault)) {
      return task.measureAccuracy(learner);
    }
  }

  @ParameterizedTest(name = "{0}, normalized: {1}")
  @MethodSource("getCases")
  void oneOutlierIsReportedAndLeavesPolicyAccurate(String algorithm, boolean normalize) {
    List<String> overrides = new ArrayList<>();
    overrides.add("algorithm.normalize_observations=" + normalize);
    if (algorithm.equals("ppo") || algorithm.equals("impala")) {
      overrides.add("algorithm.normalize_rewards=" + normalize);
    }
    SignTask task = new SignTask(algorithm, overrides.toArray(String[]::new));
    double cleanAccuracy;
    try (Learner learner = task.train(Fault.NONE)) {
      assertThat(learner.progress().getOutliers()).isNull();
      cleanAccuracy = task.measureAccuracy(learner);
    }
    assertThat(cleanAccuracy).isGreaterThan(90);

    for (Fault fault :
        createFaults(new SplittableRandom(SEED + (algorithm + normalize).hashCode()))) {
      try (Learner learner = task.train(fault)) {
        Progress progress = learner.progress();

        assertThat(task.measureAccuracy(learner)).as("%s", fault).isGreaterThan(cleanAccuracy - 5);
        assertThat(progress.getSkipped()).as("%s", fault).isZero();
        assertThat(progress.getBestMeanReturn()).as("%s", fault).isBetween(-10.0, 10.0);
        assertThat(progress.getOutliers().getExamples())
            .as("%s", fault)
            .isNotEmpty()
            .allMatch(outlier ->
                outlier.getValue() == fault.value() && outlier.getActor().equals("robot"));
      }
    }
  }

  /** These are not limited, because clipped ratios and saturating gates bound their effect. */
  @ParameterizedTest
  @CsvSource({
    "ppo, seed=0, LOG_PROB, -1e30",
    "ppo, seed=0, LOG_PROB, -9",
    "impala, seed=0, LOG_PROB, -1e30",
    "r2d2, algorithm.network.memory=8, RECURRENT_STATE, 1e30"
  })
  void extremeLogProbOrStateLeavesPolicyAccurate(
      String algorithm, String override, Target target, float value) {
    assertThat(trainAndMeasure(new SignTask(algorithm, override), new Fault(target, 10, value)))
        .isGreaterThan(93);
  }

  /** Shows that the property above depends on the protection. */
  @ParameterizedTest
  @CsvSource({"ppo, REWARD, -1e30", "dqn, SIGN_FEATURE, 1e30", "bandit, REWARD, 1e5"})
  void oneOutlierRuinsUnprotectedPolicy(String algorithm, Target target, float value) {
    SignTask task =
        new SignTask(
            algorithm, "algorithm.normalize_observations=true", "algorithm.clip_outliers=false");

    assertThat(trainAndMeasure(task, new Fault(target, 5, value))).isLessThan(85);
  }
}
