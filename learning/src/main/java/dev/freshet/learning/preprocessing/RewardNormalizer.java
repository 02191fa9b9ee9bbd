package dev.freshet.learning.preprocessing;

import dev.freshet.learning.outliers.ExtremeValues;
import dev.freshet.learning.outliers.OutlierConfig;
import dev.freshet.learning.replay.HostBatch;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.nio.ByteBuffer;

/**
 * Divides rewards by the running standard deviation of each session's discounted return. It also
 * shifts them so that every value decreases by the mean value, which changes no advantage (Naik et
 * al., "Reward Centering", 2024). Without the shift, a ReLU network that learns negative values
 * everywhere extrapolates lower values for unseen states, and its policy avoids them.
 */
public final class RewardNormalizer implements Saveable {
  /** Persisted in checkpoints. */
  private static final String SECTION = "reward_scale";

  /** The limit of a scaled reward, unless a larger reward has recurred. */
  private static final float MIN_CLIP = 10;

  private final OutlierConfig config;

  private double gamma;
  private final RunningMeanStd returnStatistics = new RunningMeanStd();
  private ExtremeValues rewardExtremes;
  private double rewardSum;

  /** The sum over all steps of {@code 1 - discount}. */
  private double discountComplementSum;

  public RewardNormalizer(double gamma, OutlierConfig config) {
    this.config = config;
    rewardExtremes = config.createRewardExtremes();
    this.gamma = gamma;
  }

  /** Sets the discount factor for future chunks. The statistics so far are retained. */
  public void setGamma(double gamma) {
    this.gamma = gamma;
  }

  /**
   * Adds the chunk's rewards, given the session's discounted return before it. Returns the
   * discounted return after it. A reward that is an outlier on arrival adds no sample.
   */
  public double updateStatistics(Chunk chunk, double previousReturn) {
    ByteBuffer rewards = chunk.getColumnBuffer(Column.REWARD);
    while (config.clipOutliers() && rewards.hasRemaining()) {
      rewardExtremes.addValue(rewards.getFloat());
    }
    double discountedReturn = previousReturn;
    int sampleCount = 0;
    for (rewards.rewind(); rewards.hasRemaining(); ) {
      float reward = rewards.getFloat();
      if (!config.clipOutliers() || !rewardExtremes.isOutlier(reward)) {
        discountedReturn = gamma * discountedReturn + reward;
        returnStatistics.addSample(discountedReturn);
        rewardSum += reward;
        sampleCount++;
      }
    }
    if (sampleCount > 0) {
      discountComplementSum +=
          (1 - gamma) * sampleCount + (chunk.ending().terminated() ? gamma : 0);
    }
    return chunk.ending().endsEpisode() ? 0 : discountedReturn;
  }

  /** Normalizes the rewards of a batch of sequences in place. */
  public void normalizeRewards(HostBatch batch) {
    float scale = getScale();
    // Clipping a reward that recurs would bias its expectation.
    double clip =
        Math.max(
            MIN_CLIP,
            (double) scale * Math.max(-rewardExtremes.getLow(), rewardExtremes.getHigh()));
    double count = (double) returnStatistics.getCount();
    float meanValue =
        discountComplementSum == 0
            ? 0
            : (float)
                (Math.clamp(scale * rewardSum / count, -clip, clip)
                    * count
                    / discountComplementSum);
    ByteBuffer transitionMask = batch.sequences().orElseThrow().transitionMask;
    for (int offset = 0; offset < batch.getRowCount() * Float.BYTES; offset += Float.BYTES) {
      float shift =
          meanValue * (transitionMask.getFloat(offset) - batch.discounts().getFloat(offset));
      double scaled = scale * batch.rewards().getFloat(offset);
      batch.rewards().putFloat(offset, (float) Math.clamp(scaled, -clip, clip) - shift);
    }
  }

  /** Constant returns are scaled by their magnitude, so that a first different reward counts. */
  private float getScale() {
    float inverseStd = returnStatistics.getInverseStd(config.normalizerEpsilon());
    return inverseStd > 0 ? inverseStd : 1 / Math.max(1, Math.abs(returnStatistics.getMean()));
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        2,
        out -> {
          out.writeLong(returnStatistics.getCount());
          returnStatistics.writeMoments(out);
          out.writeDouble(rewardSum);
          out.writeDouble(discountComplementSum);
          rewardExtremes.writeTo(out);
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        SECTION,
        2,
        in -> {
          returnStatistics.readMoments(in.readLong(), in);
          rewardSum = in.readDouble();
          discountComplementSum = in.readDouble();
          rewardExtremes = config.createRewardExtremes();
          if (in.getFormatVersion() >= 2) {
            rewardExtremes.readFrom(in);
          }
        });
  }
}
