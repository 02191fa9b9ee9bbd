package dev.freshet.learning.compute;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.index.NDIndex;
import ai.djl.ndarray.types.Shape;
import dev.freshet.learning.compute.backend.Backend;

/** A flat vector of trainable parameters, which stays on its device and is updated in place. */
public final class Parameters {
  private static final NDIndex ALL_ELEMENTS = new NDIndex(":");

  private final NDArray values;
  private final Backend backend;

  Parameters(NDArray values, Backend backend) {
    this.values = values;
    this.backend = backend;
  }

  /** Returns the values as a tensor that records no gradient. */
  public NDArray values() {
    return values;
  }

  /** Returns the values as a leaf tensor that receives the gradient of the next loss. */
  public NDArray train() {
    return backend.getTape().getLeafTensor(this);
  }

  /** Applies {@code values += tau * (source - values)}. */
  public void polyakUpdate(Parameters source, NDArray tau) {
    backend.interpolateInPlace(values, source.values, tau);
  }

  public void copy(Parameters source) {
    copyInPlace(values, source.values);
  }

  public void load(float[] floats) {
    copyInPlace(values, floats);
  }

  /** Creates a vector that owns its memory, on the device of {@code manager}. */
  public static NDArray createVector(NDManager manager, float... floats) {
    NDArray vector = manager.zeros(new Shape(floats.length));
    copyInPlace(vector, floats);
    return vector;
  }

  /** Copies {@code floats} into the memory of the vector {@code target}. */
  public static void copyInPlace(NDArray target, float... floats) {
    try (NDArray source = target.getManager().create(floats)) {
      copyInPlace(target, source);
    }
  }

  /**
   * Copies {@code source} into the memory of {@code target}. DJL's {@code set(Buffer)} would
   * reallocate the tensor, whose address the CPU kernels retain.
   */
  public static void copyInPlace(NDArray target, NDArray source) {
    target.set(ALL_ELEMENTS, source);
  }
}
