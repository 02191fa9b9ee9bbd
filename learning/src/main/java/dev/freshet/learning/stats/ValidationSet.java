package dev.freshet.learning.stats;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.TrainableModel;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.outliers.OutlierLimiter;
import dev.freshet.learning.replay.PurgeResult;
import dev.freshet.learning.replay.ReplayBuffer;
import dev.freshet.learning.replay.ReplayConfig;
import dev.freshet.learning.replay.storage.PageFile;
import dev.freshet.schemas.purge.PurgeRule;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Progress;

/** Episodes that are held out from training, and the validation loss on them. */
public final class ValidationSet implements Saveable {
  /** Persisted in checkpoints. */
  private static final String SECTION = "holdout";

  private static final int EVALUATION_INTERVAL = 500;
  private static final int EVALUATION_BATCHES = 16;

  public final ReplayBuffer replay;
  private double heldOutFraction;
  private long episodeCount;
  private double loss = Double.NaN;

  public ValidationSet(LearnerConfig config, PageFile pageFile) {
    heldOutFraction = config.algorithm().heldOutShare();
    CommonSettings common = config.algorithm().common();
    replay =
        new ReplayBuffer(
            config.general().spaces(),
            createReplayConfig(config),
            common.window(),
            common.batchSize(),
            pageFile);
  }

  /** Applies the settings of {@code config} in place. */
  public void reconfigure(LearnerConfig config) {
    heldOutFraction = config.algorithm().heldOutShare();
    CommonSettings common = config.algorithm().common();
    replay.reconfigure(createReplayConfig(config), common.window(), common.batchSize());
  }

  private static ReplayConfig createReplayConfig(LearnerConfig config) {
    return ReplayConfig.createUniform(config.getValidationCapacity(), config.replay().onDisk());
  }

  /**
   * Counts a new episode, and returns whether it is held out. Held-out episodes are evenly spaced
   * and never include the first: with a fraction of 0.1, they are the 6th, the 16th and so on.
   */
  public boolean assignNextEpisode() {
    episodeCount++;
    return getHeldOutEpisodeCount(episodeCount) > getHeldOutEpisodeCount(episodeCount - 1);
  }

  private long getHeldOutEpisodeCount(long totalEpisodes) {
    return (long) ((double) totalEpisodes * heldOutFraction + 0.499);
  }

  /**
   * Call after each update. Recomputes the loss every {@code EVALUATION_INTERVAL} updates, and
   * after the last update of a {@code train} command.
   */
  public void evaluateIfDue(
      TrainableModel model, OutlierLimiter outliers, boolean isLastRequestedUpdate) {
    if (replay.size() > 0
        && (isLastRequestedUpdate || model.getUpdateAttempts() % EVALUATION_INTERVAL == 0)) {
      loss = model.computeMeanLoss(replay, outliers, EVALUATION_BATCHES);
    }
  }

  /** Removes the steps that {@code rule} matches, and discards a loss that they were part of. */
  public PurgeResult purgeSteps(PurgeRule rule) {
    PurgeResult result = replay.purgeSteps(rule);
    if (result.removedSteps() > 0) {
      loss = Double.NaN;
    }
    return result;
  }

  public void fillProgress(Progress progress) {
    progress.setValidationLoss(Double.isFinite(loss) ? loss : null);
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeLong(episodeCount);
          out.writeDouble(loss);
        });
    Snapshot replaySnapshot = new Snapshot();
    replay.saveState(replaySnapshot);
    snapshot.putPrefixed(SECTION + "/", replaySnapshot);
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          episodeCount = in.readLong();
          loss = in.readDouble();
        });
    replay.restoreState(snapshot.extractPrefixed(SECTION + "/"));
  }
}
