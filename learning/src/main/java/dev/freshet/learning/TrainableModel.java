package dev.freshet.learning;

import dev.freshet.learning.admission.ActorSessionState;
import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.outliers.OutlierLimiter;
import dev.freshet.learning.ranking.RankingSettings;
import dev.freshet.learning.replay.HostBatch;
import dev.freshet.learning.replay.ReplayBuffer;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import dev.freshet.schemas.wire.Progress;
import java.util.random.RandomGenerator;

/** The learned state of a learner, with its version and update counters. */
public abstract sealed class TrainableModel implements Saveable, AutoCloseable
    permits NeuralModel, RankingModel {
  /** Persisted in checkpoints. */
  private static final String SECTION = "model";

  // Random stream names are hashed into the seed, so renaming one changes every result.
  static final String UPDATE_STREAM = "update";
  static final String VALIDATION_STREAM = "validation";

  private long version;
  private long updates;
  private long skippedUpdates;

  /** The number of non-finite updates that the device had counted before the last restore. */
  private long restoredNonFiniteCount;

  private boolean initializedFromPolicy;

  static TrainableModel fromConfig(LearnerConfig config) {
    return config.algorithm() instanceof RankingSettings settings
        ? new RankingModel(config.general(), settings)
        : new NeuralModel(config);
  }

  /**
   * Applies {@code newAlgorithm} in place. Returns false, and changes nothing, if the model must be
   * rebuilt instead.
   */
  abstract boolean tryReconfigure(Algorithm newAlgorithm);

  /** Builds a model for {@code config} that has this model's state. This model stays open. */
  TrainableModel copyWithConfig(LearnerConfig config) {
    Snapshot state = new Snapshot();
    saveState(state);
    TrainableModel copy = fromConfig(config);
    try {
      copy.restoreState(state);
    } catch (RuntimeException e) {
      copy.close();
      throw e;
    }
    return copy;
  }

  public long getVersion() {
    return version;
  }

  abstract String getDevice();

  /** Returns the number of updates, applied or skipped. */
  public long getUpdateAttempts() {
    return updates + skippedUpdates;
  }

  long getAppliedUpdates() {
    return updates;
  }

  boolean isInitializedFromPolicy() {
    return initializedFromPolicy;
  }

  void initializeFrom(InitialPolicy initial) {
    initializedFromPolicy = true;
    loadInitialPolicy(initial);
  }

  abstract void loadInitialPolicy(InitialPolicy initial);

  /** Receives each chunk that the replay buffer stores. */
  void updateNormalizers(Chunk chunk, ActorSessionState session) {}

  /**
   * Runs one update. Its batch and noise are determined by the seed and the number of earlier
   * updates.
   */
  abstract void runUpdate(ReplayBuffer replay, OutlierLimiter outliers, Runnable onBatchSampled);

  static HostBatch sampleLimitedBatch(
      ReplayBuffer replay, OutlierLimiter outliers, RandomGenerator random) {
    HostBatch batch = replay.sampleBatch(random, outliers::limitReward);
    outliers.limitObservations(batch.observations(), batch.getRowCount());
    return batch;
  }

  void countUpdate(Trainer.UpdateResult outcome) {
    if (outcome != Trainer.UpdateResult.SKIPPED) {
      version++;
    }
    if (outcome == Trainer.UpdateResult.APPLIED) {
      updates++;
    } else {
      skippedUpdates++;
    }
  }

  /**
   * Returns the mean loss on {@code batchCount} batches, which depend only on the seed and the
   * contents of {@code replay}. Required only for an algorithm with a validation set.
   */
  public double computeMeanLoss(ReplayBuffer replay, OutlierLimiter outliers, int batchCount) {
    return Double.NaN;
  }

  /** Returns the self-contained policy. */
  public PolicyFile exportPolicy() {
    return completePolicy(exportPartialPolicy());
  }

  /** Returns the policy, which may omit the values of a module's file. */
  abstract PolicyFile exportPartialPolicy();

  PolicyFile completePolicy(PolicyFile policy) {
    return policy;
  }

  /** Returns the policy for the weights topic, which may omit the values of the module file. */
  public byte[] encodePublishedPolicy() {
    return exportPartialPolicy().encode();
  }

  /**
   * Restores the parameters, optimizers and normalizers from {@code savedState}, as a new version.
   */
  public void rollBackTo(Snapshot savedState) {
    restoreParameters(savedState);
    version++;
  }

  abstract void saveParameters(Snapshot snapshot);

  abstract void restoreParameters(Snapshot snapshot);

  /** Returns the number of updates that a device has discarded since the last restore. */
  long getDeviceNonFiniteCount() {
    return 0;
  }

  abstract void fillMetrics(Progress progress);

  void fillProgress(Progress progress) {
    progress.setDevice(getDevice());
    progress.setVersion(version);
    long nonFiniteCount = restoredNonFiniteCount + getDeviceNonFiniteCount();
    progress.setUpdates(updates - nonFiniteCount);
    progress.setSkipped(skippedUpdates + nonFiniteCount);
    fillMetrics(progress);
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeLong(version);
          out.writeLong(updates);
          out.writeLong(skippedUpdates);
          out.writeLong(restoredNonFiniteCount + getDeviceNonFiniteCount());
          out.writeBoolean(initializedFromPolicy);
        });
    saveParameters(snapshot);
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          version = in.readLong();
          updates = in.readLong();
          skippedUpdates = in.readLong();
          restoredNonFiniteCount = in.readLong();
          initializedFromPolicy = in.readBoolean();
        });
    restoreParameters(snapshot);
  }

  @Override
  public void close() {}
}
