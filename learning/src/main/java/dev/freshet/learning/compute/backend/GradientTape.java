package dev.freshet.learning.compute.backend;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.torch.TorchOps;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;

/**
 * Records the operations that the next loss depends on. Autograd records only DJL's operations, so
 * any other operation, such as one of the CPU kernels, registers a backward hook here.
 */
public final class GradientTape {
  private final NDArray unitGradient;
  private final Deque<Runnable> backwardHooks = new ArrayDeque<>();
  private final Map<Parameters, NDArray> leaves = new HashMap<>();
  private final Map<Parameters, NDArray> gradients = new HashMap<>();

  public GradientTape(NDManager manager) {
    unitGradient = manager.create(1f);
  }

  /**
   * Returns the leaf tensor of {@code parameters} for the next loss. A new leaf for each loss is
   * cheaper than zeroing the gradient of an old one.
   */
  public NDArray getLeafTensor(Parameters parameters) {
    return leaves.computeIfAbsent(
        parameters,
        p -> {
          NDArray leaf = p.values().stopGradient();
          leaf.setRequiresGradient(true);
          return leaf;
        });
  }

  /** Registers a {@code hook} for the backward pass. Hooks run in reverse order of registration. */
  public void addBackwardHook(Runnable hook) {
    backwardHooks.push(hook);
  }

  /**
   * Returns a leaf with the values of {@code shared}. Gradients accumulate at the leaf, and their
   * sum is backpropagated through {@code shared} once.
   */
  public NDArray accumulateGradientAt(NDArray shared) {
    NDArray leaf = shared.stopGradient();
    leaf.setRequiresGradient(true);
    addBackwardHook(() -> TorchOps.backward(shared, leaf.getGradient()));
    return leaf;
  }

  /**
   * Registers the tensor that will hold the gradient of {@code parameters}. Returns false if an
   * earlier pass has already written to it.
   */
  public boolean registerGradient(Parameters parameters, NDArray gradient) {
    return gradients.put(parameters, gradient) == null;
  }

  public void addGradient(Parameters parameters, NDArray gradient) {
    gradients.merge(parameters, gradient, NDArray::add);
  }

  public NDArray getUnitGradient() {
    return unitGradient;
  }

  /** Backpropagates {@code gradient} from {@code output}, then runs the hooks. */
  public void runBackward(NDArray output, NDArray gradient) {
    TorchOps.backward(output, gradient);
    runBackwardHooks();
  }

  /** Runs the hooks, for a loss that autograd did not record. */
  public void runBackwardHooks() {
    while (!backwardHooks.isEmpty()) {
      backwardHooks.pop().run();
    }
  }

  public NDArray getGradient(Parameters parameters) {
    NDArray provided = gradients.get(parameters);
    if (provided == null) {
      return getLeafTensor(parameters).getGradient();
    }
    // A loss may also use the parameters directly, as a weight penalty does.
    NDArray leaf = leaves.get(parameters);
    return leaf == null ? provided : provided.add(leaf.getGradient());
  }

  public void clear() {
    backwardHooks.clear();
    leaves.clear();
    gradients.clear();
  }
}
