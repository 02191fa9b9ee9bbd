package dev.freshet.runtime.monitor;

import dev.freshet.client.FailureException;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.DqnSettings;
import dev.freshet.learning.algorithms.MetricNames;
import dev.freshet.learning.algorithms.sac.SacSettings;
import dev.freshet.recordings.playback.RewardRange;
import dev.freshet.schemas.wire.Progress;
import java.util.Locale;
import java.util.Map;

/**
 * Fails an offline run of DQN or SAC whose mean Q-value is a return that no policy can earn. These
 * algorithms bootstrap from actions that are not in the data, and no new step corrects the error.
 */
public record DivergenceGuard(Algorithm algorithm, RewardRange rewards) {
  /** Until then, Q-values depend on the initial weights more than on the rewards. */
  private static final long MIN_UPDATES = 1000;

  /** The tolerance for approximation error, as a fraction of the range of returns. */
  private static final double RELATIVE_TOLERANCE = 0.25;

  /** A network's outputs have noise of about this size, however small the rewards are. */
  private static final double ABSOLUTE_TOLERANCE = 1;

  /** Reports arrive at arbitrary updates, so a temporary overshoot must not decide the outcome. */
  private static final double INTERMEDIATE_TOLERANCE_FACTOR = 100;

  /** Throws {@link FailureException} if the Q-values have diverged beyond recovery. */
  public void checkIntermediateValues(Progress progress) {
    checkValues(progress, INTERMEDIATE_TOLERANCE_FACTOR);
  }

  /** Throws {@link FailureException} if the Q-values of a finished run are out of range. */
  public void checkFinalValues(Progress progress) {
    checkValues(progress, 1);
  }

  private void checkValues(Progress progress, double toleranceFactor) {
    double gamma = algorithm.common().window().gamma();
    if (!(algorithm instanceof DqnSettings || algorithm instanceof SacSettings)
        || gamma == 1
        || progress.getUpdates() < MIN_UPDATES) {
      return;
    }
    Map<String, Float> metrics = progress.getMetrics();
    double entropyBonus =
        algorithm instanceof SacSettings sac ? sac.estimateMaxEntropyBonus(metrics) : 0;
    double min = (rewards.min() - entropyBonus) / (1 - gamma);
    double max = (rewards.max() + entropyBonus) / (1 - gamma);
    double tolerance = toleranceFactor * (RELATIVE_TOLERANCE * (max - min) + ABSOLUTE_TOLERANCE);
    double value = metrics.getOrDefault(MetricNames.Q_VALUE, 0f);
    if (value < min - tolerance || value > max + tolerance) {
      throw new FailureException(
          String.format(
              Locale.ROOT,
              "the Q-values have diverged: their mean is %.4g after %,d updates, but the rewards allow only returns from %.4g to %.4g at algorithm.gamma=%s;"
                  + " offline, this algorithm overestimates actions that the data lacks, so use algorithm.name=iql",
              value,
              progress.getUpdates(),
              min,
              max,
              gamma));
    }
  }
}
