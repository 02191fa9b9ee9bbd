package dev.freshet.runtime.evaluation;

import dev.freshet.environments.EvaluationThread.Episode;
import dev.freshet.learning.evaluation.EvaluationResult;
import dev.freshet.policy.estimation.SampleMoments;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Decides how many episodes one version gets, and whether it meets a target return. A version that
 * passes a first batch is judged only on fresh episodes, because among many versions some pass by
 * luck.
 *
 * @param batchSize {@code evaluation.episodes}
 * @param target {@code stop.mean_return}, if a version may end the run
 */
record EvaluationProtocol(int batchSize, Optional<Double> target) {
  private static final int MIN_CONFIRMATION_BATCHES = 3;
  private static final int MAX_CONFIRMATION_BATCHES = 10;

  /** The margin, in standard errors, that confirms a version before the last batch. */
  private static final double EARLY_Z_SCORE = 3;

  /** A one-sided 95% bound. */
  private static final double FINAL_Z_SCORE = 1.645;

  /** Returns the maximum number of episodes of one evaluation. */
  long getMaxEpisodes() {
    return (1L + MAX_CONFIRMATION_BATCHES) * batchSize;
  }

  /** Runs the episodes. The result's mean return is not finite if one of their returns is not. */
  EvaluationResult evaluatePolicy(String policyDigest, Supplier<Episode> runner) {
    List<Episode> episodes = Stream.generate(runner).limit(batchSize).toList();
    if (target.isEmpty() || !(computeScore(episodes) >= target.get())) {
      return createResult(policyDigest, episodes, Double.NaN);
    }
    List<Episode> fresh = new ArrayList<>();
    for (int batch = 1; batch <= MAX_CONFIRMATION_BATCHES; batch++) {
      Stream.generate(runner).limit(batchSize).forEach(fresh::add);
      double margin = computeScore(fresh) - target.get();
      double standardError = computeWinsorizedMoments(fresh).getStandardError();
      double zScore = batch < MAX_CONFIRMATION_BATCHES ? EARLY_Z_SCORE : FINAL_Z_SCORE;
      if (batch >= MIN_CONFIRMATION_BATCHES && margin >= zScore * standardError) {
        return createResult(policyDigest, fresh, target.get());
      }
      if (!(margin >= -standardError)) {
        break;
      }
    }
    return createResult(policyDigest, fresh, Double.NaN);
  }

  private static EvaluationResult createResult(
      String policyDigest, List<Episode> episodes, double confirmedReturn) {
    double meanReturn =
        episodes.stream().mapToDouble(Episode::episodeReturn).average().orElseThrow();
    return new EvaluationResult(
        policyDigest,
        episodes.size(),
        meanReturn,
        computeScore(episodes),
        confirmedReturn,
        computeSuccessRate(episodes));
  }

  /** An episode that reports no success counts as a failure, unless none reports any. */
  private static double computeSuccessRate(List<Episode> episodes) {
    double[] reported =
        episodes.stream().mapToDouble(Episode::success).filter(Double::isFinite).toArray();
    return reported.length == 0 ? Double.NaN : Arrays.stream(reported).sum() / episodes.size();
  }

  /** A return that an intervention helped to earn does not measure the policy. */
  private static double computeScore(List<Episode> episodes) {
    return episodes.stream()
            .allMatch(
                episode -> !episode.hasInterventions() && Double.isFinite(episode.episodeReturn()))
        ? computeWinsorizedMoments(episodes).getMean()
        : Double.NEGATIVE_INFINITY;
  }

  /** Lowers the highest return to the second highest, so that one outlier gains nothing. */
  private static SampleMoments computeWinsorizedMoments(List<Episode> episodes) {
    double[] returns = episodes.stream().mapToDouble(Episode::episodeReturn).sorted().toArray();
    double limit = returns[Math.max(0, returns.length - 2)];
    SampleMoments moments = new SampleMoments();
    for (double episodeReturn : returns) {
      moments.addSample(Math.min(episodeReturn, limit));
    }
    return moments;
  }
}
