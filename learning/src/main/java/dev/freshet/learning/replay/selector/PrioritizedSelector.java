package dev.freshet.learning.replay.selector;

import dev.freshet.learning.replay.ReplayConfig;
import dev.freshet.learning.replay.storage.StepIdMapping;
import dev.freshet.learning.replay.storage.TransitionStore;
import dev.freshet.schemas.state.Snapshot;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import java.util.stream.LongStream;

/**
 * Samples a step in proportion to a power of its last TD error (Schaul et al., 2016). A new step
 * gets the maximum priority so far, and a batch's importance weights are scaled so that the largest
 * is 1.
 */
public final class PrioritizedSelector implements Selector {
  /** Persisted in checkpoints. */
  private static final String SECTION = "priorities";

  private static final float PRIORITY_EPSILON = 1e-6f;

  private final TransitionStore store;
  private final int capacity;
  private final ReplayConfig.PriorityConfig config;
  private SumTree tree;
  private float maxPriority = 1;

  public PrioritizedSelector(
      TransitionStore store, int capacity, ReplayConfig.PriorityConfig config) {
    this.store = store;
    this.capacity = capacity;
    this.config = config;
    tree = new SumTree(capacity);
  }

  @Override
  public void onStepAdded(long id) {
    tree.setWeight(getSlot(id), maxPriority);
  }

  @Override
  public void onStepRemoved(long id) {
    tree.setWeight(getSlot(id), 0);
  }

  /** Also recomputes the maximum priority, which a removed step may have set. */
  @Override
  public void remapSteps(StepIdMapping mapping) {
    if (!mapping.hasChangedIds()) {
      return;
    }
    SumTree oldTree = tree;
    tree = new SumTree(capacity);
    maxPriority = 1;
    for (long oldId = mapping.getOldFirstId(); oldId < mapping.getOldEndId(); oldId++) {
      long newId = mapping.getNewId(oldId);
      if (newId != TransitionStore.NONE) {
        float priority = oldTree.getWeight(getSlot(oldId));
        tree.setWeight(getSlot(newId), priority);
        maxPriority = Math.max(maxPriority, priority);
      }
    }
  }

  @Override
  public void selectSteps(RandomGenerator random, long[] ids, float[] weights) {
    double stratumWidth = tree.getTotalWeight() / ids.length;
    float minPriority = Float.MAX_VALUE;
    for (int i = 0; i < ids.length; i++) {
      int slot = tree.findSlot((i + random.nextDouble()) * stratumWidth);
      ids[i] = store.getFirstId() + Math.floorMod(slot - store.getFirstId(), capacity);
      weights[i] = tree.getWeight(slot);
      minPriority = Math.min(minPriority, weights[i]);
    }
    for (int i = 0; i < ids.length; i++) {
      weights[i] = strictPow(minPriority / weights[i], config.importanceExponent());
    }
  }

  @Override
  public void updatePriorities(long[] ids, Supplier<float[]> errors) {
    float[] errorValues = errors.get();
    // Otherwise a step whose error was once 0 is never sampled again, which no weight can correct.
    float minPriority = (float) (config.minPriority() * tree.getTotalWeight() / store.size());
    for (int i = 0; i < ids.length; i++) {
      float priority =
          strictPow(
              (Float.isFinite(errorValues[i]) ? Math.abs(errorValues[i]) : 0) + PRIORITY_EPSILON,
              config.exponent());
      maxPriority = Math.max(maxPriority, priority);
      tree.setWeight(getSlot(ids[i]), Math.max(priority, minPriority));
    }
  }

  /**
   * Uses {@link StrictMath}, because {@code Math.pow} may round differently after JIT compilation.
   */
  private static float strictPow(double base, double exponent) {
    return (float) StrictMath.pow(base, exponent);
  }

  private int getSlot(long id) {
    return (int) (id % capacity);
  }

  @Override
  public void saveState(Snapshot snapshot) {
    float[] priorities = new float[store.size()];
    for (int i = 0; i < priorities.length; i++) {
      priorities[i] = tree.getWeight(getSlot(store.getFirstId() + i));
    }
    snapshot.writeSection(
        SECTION,
        1,
        out -> {
          out.writeFloat(maxPriority);
          Snapshot.writeFloats(out, priorities);
        });
  }

  /**
   * The store may have shrunk since the snapshot, and the snapshot may come from another selector
   * type.
   */
  @Override
  public void restoreState(Snapshot snapshot) {
    if (!snapshot.sections().containsKey(SECTION)) {
      LongStream.range(store.getFirstId(), store.getEndId()).forEach(this::onStepAdded);
      return;
    }
    snapshot.readSection(
        SECTION,
        1,
        in -> {
          maxPriority = convertRestoredPriority(in.readFloat());
          float[] priorities = Snapshot.readFloats(in);
          for (long id = store.getFirstId(); id < store.getEndId(); id++) {
            tree.setWeight(
                getSlot(id),
                convertRestoredPriority(
                    priorities[(int) (priorities.length - (store.getEndId() - id))]));
          }
        });
  }

  /**
   * With an exponent of 0 sampling is uniform, so a priority only records whether the step has
   * expired.
   */
  private float convertRestoredPriority(float priority) {
    return config.exponent() == 0 ? Math.signum(priority) : priority;
  }
}
