package dev.freshet.benchmarks.experiments;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.rollout.SequentialTest;
import dev.freshet.learning.rollout.Verdict;
import dev.freshet.schemas.config.RolloutSettings;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;

/** Simulates canary trials with the default settings, for their error rates and their traffic. */
public final class CanaryExperiment {
  private static final int TRIAL_COUNT = 1000;

  private interface OutcomeSource {
    /** Returns an outcome whose mean is {@code factor} times the stable version's. */
    double sampleOutcome(RandomGenerator random, double factor);
  }

  private record Trial(Verdict.Type verdict, long outcomeCount) {}

  private CanaryExperiment() {}

  public static void run(BenchmarkContext context) {
    for (int percent : List.of(30, 5, 1)) {
      simulateTrials(
          context,
          "Clicks at " + percent + "%",
          readSettings("bandit"),
          (random, factor) -> random.nextDouble() < factor * percent / 100 ? 1 : 0);
    }
    simulateTrials(
        context,
        "Returns of 100 ± 30",
        readSettings("dqn"),
        (random, factor) -> random.nextGaussian(100 * factor, 30));
  }

  private static RolloutSettings readSettings(String algorithm) {
    return LearnerConfig.parse(
            "{policy: p, observation: {shape: [1]}, action: {discrete: 2}}",
            "algorithm.name=" + algorithm)
        .general()
        .rollout();
  }

  private static void simulateTrials(
      BenchmarkContext context, String name, RolloutSettings settings, OutcomeSource source) {
    for (int gainPercent : List.of(-20, 0, 10)) {
      List<Trial> trials =
          IntStream.range(0, TRIAL_COUNT)
              .mapToObj(seed -> runTrial(seed, settings, source, 1 + gainPercent / 100.0))
              .toList();
      long[] counts = trials.stream().mapToLong(Trial::outcomeCount).sorted().toArray();
      String subject = String.format(Locale.ROOT, "%s, candidate %+d%%", name, gainPercent);
      context
          .results()
          .recordValue(subject, "Promoted", "%", computePercent(trials, Verdict.Type.PASSED))
          .recordValue(subject, "Rejected", "%", computePercent(trials, Verdict.Type.REJECTED))
          .recordValue(subject, "Median traffic", "", (double) counts[TRIAL_COUNT / 2])
          .recordValue(subject, "90th percentile", "", (double) counts[TRIAL_COUNT * 9 / 10]);
    }
  }

  private static double computePercent(List<Trial> trials, Verdict.Type verdict) {
    return 100.0
        * (double) trials.stream().filter(trial -> trial.verdict() == verdict).count()
        / trials.size();
  }

  private static Trial runTrial(
      int seed, RolloutSettings settings, OutcomeSource source, double factor) {
    RandomGenerator random = new SplittableRandom(seed);
    SequentialTest test = new SequentialTest();
    for (long count = 1; ; count++) {
      boolean isCandidate = random.nextDouble() < settings.traffic();
      Optional<Verdict> verdict =
          test.addOutcome(
              "service",
              isCandidate,
              source.sampleOutcome(random, isCandidate ? factor : 1),
              settings);
      if (verdict.isPresent()) {
        return new Trial(verdict.get().type(), count);
      }
    }
  }
}
