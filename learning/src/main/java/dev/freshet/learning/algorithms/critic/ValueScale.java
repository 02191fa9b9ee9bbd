package dev.freshet.learning.algorithms.critic;

import dev.freshet.learning.algorithms.Batch;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.backend.MovingAverage;
import dev.freshet.learning.compute.torch.DeviceToHost;
import dev.freshet.policy.format.Tensor;
import java.util.List;
import java.util.Map;

/**
 * The factor from a value network's outputs to the units of the rewards. It is the mean absolute
 * reward times the mean horizon, so the outputs are of order 1 for any rewards and discount. A
 * network that must output hundreds has errors that exceed the advantage of one action.
 */
public final class ValueScale {
  /** Persisted in checkpoints and policy files. */
  private static final String NAME = "value_scale";

  private static final List<Integer> SHAPE = List.of(2);
  private static final int WINDOW_UPDATES = 10_000;
  private static final float MIN_REWARD = 1e-6f;
  private static final float MAX_HORIZON = 1000;

  private final Trainer trainer;

  /** The mean absolute reward, and the mean of 1 - discount, which is the inverse horizon. */
  private final Parameters means;

  private final Parameters counts;
  private final MovingAverage average;
  private final Matrix one;
  private final Matrix minSamples;

  public ValueScale(Trainer trainer) {
    this.trainer = trainer;
    means = trainer.parameters(NAME, 1, 1);
    counts = trainer.parameters(NAME + "/count", 0, 0);
    average = trainer.createMovingAverage(means, counts, WINDOW_UPDATES);
    one = trainer.createConstantRow(1);
    minSamples = trainer.createConstantRow(MIN_REWARD, 1 / MAX_HORIZON);
  }

  /** Adds {@code batch} to the averages, and returns the factor as one row and one column. */
  public Matrix updateFactor(Batch batch) {
    Matrix reward = trainer.toMatrix(batch.rewards()).abs().mean();
    Matrix inverseHorizon = one.sub(trainer.toMatrix(batch.discounts())).mean();
    average.addSamples(reward.concatColumns(inverseHorizon).maximum(minSamples));
    Matrix current = trainer.toMatrix(means.values());
    return current.sliceColumns(0, 1).div(current.sliceColumns(1, 2));
  }

  public void exportTensor(Map<String, Tensor> tensors) {
    tensors.put(NAME, new Tensor(SHAPE, DeviceToHost.readFloats(means.values())));
  }

  /** Loads the averages of a policy file, with the weight of a full window. */
  public void loadTensor(Map<String, Tensor> tensors) {
    means.load(Tensor.requireValues(tensors, NAME, SHAPE));
    counts.load(new float[] {WINDOW_UPDATES, WINDOW_UPDATES});
  }

  /** Returns the factor of the critics among the {@code tensors} of a policy file. */
  public static float readFactor(Map<String, Tensor> tensors) {
    float[] values = Tensor.requireValues(tensors, NAME, SHAPE);
    return values[0] / values[1];
  }
}
