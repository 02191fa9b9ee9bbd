package dev.freshet.learning.replay.selector;

import dev.freshet.learning.replay.storage.StepIdMapping;
import dev.freshet.schemas.state.Saveable;
import dev.freshet.schemas.state.Snapshot;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;

/** Chooses which stored steps form a batch. It is notified of every insertion and removal. */
public interface Selector extends Saveable {
  default void onStepAdded(long id) {}

  /** May be called twice for a step that has expired. */
  default void onStepRemoved(long id) {}

  /** Called instead of {@link #onStepRemoved} after a purge, which changes the ids of steps. */
  default void remapSteps(StepIdMapping mapping) {}

  /** Fills {@code ids} with stored step ids, and {@code weights} with their importance weights. */
  void selectSteps(RandomGenerator random, long[] ids, float[] weights);

  /** Receives the TD error of each step of the last selection. */
  default void updatePriorities(long[] ids, Supplier<float[]> errors) {}

  @Override
  default void saveState(Snapshot snapshot) {}

  @Override
  default void restoreState(Snapshot snapshot) {}
}
