package dev.freshet.learning.replay.selector;

import dev.freshet.learning.replay.storage.TransitionStore;
import java.util.Arrays;
import java.util.random.RandomGenerator;

/** Samples every stored step with equal probability. */
public record UniformSelector(TransitionStore store) implements Selector {
  @Override
  public void selectSteps(RandomGenerator random, long[] ids, float[] weights) {
    for (int i = 0; i < ids.length; i++) {
      ids[i] = store.getFirstId() + random.nextInt(store.size());
    }
    Arrays.fill(weights, 1);
  }
}
