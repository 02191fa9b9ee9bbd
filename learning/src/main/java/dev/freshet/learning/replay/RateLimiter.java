package dev.freshet.learning.replay;

import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;

/**
 * Enforces the sample-to-insert ratio: after the first {@code min_size} steps, each inserted step
 * allows {@code samples_per_insert} sampled rows.
 */
public final class RateLimiter implements Saveable {
  /** Persisted in checkpoints. */
  private static final String SECTION = "pacer";

  /**
   * A ratio such as 0.1 has no exact double representation, but must still sum to an integer number
   * of updates.
   */
  private static final double ROUNDING_TOLERANCE = 1e-9;

  private int minSize;
  private double updatesPerStep;
  private long insertedSteps;
  private double updateBudget;
  private long requestedUpdates;
  private boolean paused;

  public RateLimiter(ReplayConfig config, int batchSize) {
    reconfigure(config, batchSize);
  }

  /** Sets the ratio for future insertions. The accrued {@code updateBudget} is retained. */
  public void reconfigure(ReplayConfig config, int batchSize) {
    minSize = config.minSize();
    updatesPerStep = config.samplesPerInsert() / batchSize;
  }

  public void recordInsertedSteps(int steps) {
    insertedSteps += steps;
    if (!paused) {
      updateBudget += Math.max(0, Math.min(steps, insertedSteps - minSize)) * updatesPerStep;
    }
  }

  /**
   * While paused, inserted steps add nothing to {@code updateBudget}, and the existing budget is
   * retained but not used.
   */
  public void setPaused(boolean paused) {
    this.paused = paused;
  }

  /** Sets the number of updates to run in addition to {@code updateBudget}. */
  public void setRequestedUpdates(long updates) {
    requestedUpdates = updates;
  }

  public long getRequestedUpdates() {
    return requestedUpdates;
  }

  public long getPendingUpdates() {
    return requestedUpdates + (paused ? 0 : (long) (updateBudget + ROUNDING_TOLERANCE));
  }

  /**
   * Caps {@code updateBudget} at 1. Call while the replay buffer cannot fill a batch, so that
   * pending updates do not accumulate and run in a burst when sampling resumes.
   */
  public void capPendingUpdates() {
    updateBudget = Math.min(updateBudget, 1);
  }

  /**
   * Call when a purge has left {@code storedSteps}. If they are fewer than {@code minSize}, the
   * budget is discarded, and accrues again once insertions have made up the difference.
   */
  public void onStepsPurged(int storedSteps) {
    if (storedSteps < minSize) {
      insertedSteps = storedSteps;
      updateBudget = 0;
    }
  }

  /** Returns how many more steps must be inserted to allow {@code updates} updates. */
  public long getStepsRequiredFor(long updates) {
    double budgetDeficit = (double) (updates - requestedUpdates) - updateBudget;
    return paused
        ? Long.MAX_VALUE
        : budgetDeficit <= ROUNDING_TOLERANCE
            ? 0
            : (long)
                (Math.max(0, minSize - insertedSteps)
                    + Math.ceil(budgetDeficit / updatesPerStep - ROUNDING_TOLERANCE));
  }

  public void consumeUpdate() {
    if (getPendingUpdates() > requestedUpdates) {
      updateBudget--;
    } else {
      requestedUpdates--;
    }
  }

  @Override
  public void saveState(Snapshot snapshot) {
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeLong(insertedSteps);
          out.writeDouble(updateBudget);
          out.writeLong(requestedUpdates);
          out.writeBoolean(paused);
        });
  }

  @Override
  public void restoreState(Snapshot snapshot) {
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          insertedSteps = in.readLong();
          updateBudget = in.readDouble();
          requestedUpdates = in.readLong();
          paused = in.readBoolean();
        });
  }
}
