package dev.freshet.learning.stats;

import dev.freshet.schemas.config.Config;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.util.Arrays;
import java.util.OptionalDouble;
import java.util.function.DoublePredicate;

/** The number of completed episodes, and a sliding window of their returns. */
public final class EpisodeReturnStats implements Saveable {
  /** Persisted in checkpoints. */
  private static final String SECTION = "returns";

  private final double[] recentReturns = new double[Config.Stop.RETURN_WINDOW_EPISODES];
  private long episodeCount;
  private long episodesSinceIntervention;
  private double bestMeanReturn = Double.NEGATIVE_INFINITY;

  /**
   * Adds an episode to the window.
   *
   * @param episodeReturn the return, or NaN to omit the episode from the mean
   * @param isOutlier selects the returns in the window to omit from now on
   */
  public void recordEpisode(
      double episodeReturn, boolean hasInterventions, DoublePredicate isOutlier) {
    episodesSinceIntervention = hasInterventions ? 0 : episodesSinceIntervention + 1;
    recentReturns[(int) (episodeCount++ % recentReturns.length)] = episodeReturn;
    for (int i = 0; i < Math.min(episodeCount, recentReturns.length); i++) {
      if (isOutlier.test(recentReturns[i])) {
        recentReturns[i] = Double.NaN;
      }
    }
    // An omitted episode may have been a real failure, so its window cannot meet a stop condition.
    if (episodesSinceIntervention >= recentReturns.length
        && Arrays.stream(recentReturns).allMatch(Double::isFinite)) {
      bestMeanReturn = Math.max(bestMeanReturn, getMeanReturn().orElse(bestMeanReturn));
    }
  }

  /**
   * Returns the highest mean return over a full window of episodes without interventions or
   * outliers.
   */
  public OptionalDouble getBestMeanReturn() {
    return Double.isInfinite(bestMeanReturn)
        ? OptionalDouble.empty()
        : OptionalDouble.of(bestMeanReturn);
  }

  public long getEpisodeCount() {
    return episodeCount;
  }

  public OptionalDouble getMeanReturn() {
    return Arrays.stream(recentReturns).limit(episodeCount).filter(Double::isFinite).average();
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeLong(episodeCount);
          out.writeLong(episodesSinceIntervention);
          out.writeDouble(bestMeanReturn);
          for (double episodeReturn : recentReturns) {
            out.writeDouble(episodeReturn);
          }
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          episodeCount = in.readLong();
          episodesSinceIntervention = in.readLong();
          bestMeanReturn = in.readDouble();
          for (int i = 0; i < recentReturns.length; i++) {
            recentReturns[i] = in.readDouble();
          }
        });
  }
}
