package dev.freshet.learning.replay.selector;

import dev.freshet.learning.replay.ReplayConfig;
import java.util.Arrays;
import java.util.random.RandomGenerator;

/** Selects steps in queue order. All its state is in the {@link ReplayItemIndex}. */
public record QueueSelector(ReplayItemIndex items, ReplayConfig.QueueConfig queue)
    implements Selector {
  @Override
  public void selectSteps(RandomGenerator random, long[] ids, float[] weights) {
    items.dequeueSteps(queue, ids);
    Arrays.fill(weights, 1);
  }
}
