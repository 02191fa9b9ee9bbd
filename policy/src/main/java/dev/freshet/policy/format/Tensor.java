package dev.freshet.policy.format;

import dev.freshet.schemas.InputException;
import java.util.List;
import java.util.Map;

/** A float32 tensor in row-major order. */
public record Tensor(List<Integer> shape, float[] values) {
  /**
   * Stands for a frozen parameter whose value is in the policy's TorchScript file. Its shape is
   * persisted.
   */
  public static final Tensor MODULE_VALUE = new Tensor(List.of(0, 0), new float[0]);

  public boolean isModuleValue() {
    return shape.equals(MODULE_VALUE.shape);
  }

  public static Tensor ofVector(float[] values) {
    return new Tensor(List.of(values.length), values);
  }

  /**
   * Returns the values of tensor {@code name}; throws {@link InputException} unless it exists with
   * {@code shape}.
   */
  public static float[] requireValues(
      Map<String, Tensor> tensors, String name, List<Integer> shape) {
    Tensor tensor = tensors.get(name);
    if (tensor == null || !tensor.shape().equals(shape)) {
      throw new InputException(
          "there is no tensor " + InputException.quote(name) + " of shape " + shape);
    }
    return tensor.values();
  }
}
