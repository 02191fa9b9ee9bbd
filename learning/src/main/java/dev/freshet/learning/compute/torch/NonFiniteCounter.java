package dev.freshet.learning.compute.torch;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import java.util.ArrayList;
import java.util.List;

/**
 * Decides on the device which optimizer steps of an update are masked: the first non-finite step
 * and all later ones. The host reads the result once, after the update, so no step waits for the
 * device.
 */
final class NonFiniteCounter {
  private final NDArray maskedStepCount;
  private final NDArray zero;

  /** The optimizer of each step whose result the host has not read, in order. */
  private final List<DeviceAdam> pendingSteps = new ArrayList<>();

  private long count;

  NonFiniteCounter(NDManager manager) {
    maskedStepCount = manager.zeros(new Shape(1), DataType.INT64);
    zero = maskedStepCount.zerosLike();
  }

  /** Records a step of {@code adam}, and returns a boolean tensor that is true if it applies. */
  NDArray recordStep(DeviceAdam adam, NDArray finite) {
    NDArray applies = finite.logicalAnd(maskedStepCount.eq(zero));
    maskedStepCount.addi(applies.logicalNot());
    pendingSteps.add(adam);
    return applies;
  }

  /** Waits for the last update, and removes its masked steps from the optimizers' step counts. */
  void resolvePendingSteps() {
    if (pendingSteps.isEmpty()) {
      return;
    }
    int masked = Math.toIntExact(DeviceToHost.readLongs(maskedStepCount)[0]);
    if (masked > 0) {
      count++;
      pendingSteps
          .subList(pendingSteps.size() - masked, pendingSteps.size())
          .forEach(DeviceAdam::decrementStepCount);
      maskedStepCount.muli(zero);
    }
    pendingSteps.clear();
  }

  /** Returns the number of resolved updates that had a masked step. */
  long getCount() {
    return count;
  }
}
