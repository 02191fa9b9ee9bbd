package dev.freshet.learning.compute.cpu;

/** An elementwise function of two operands. See {@link UnaryFunction}. */
@FunctionalInterface
interface BinaryFunction {
  BinaryFunction ADD = (a, b, y, size) -> Elementwise.add(a, b, y, 0, size);

  BinaryFunction MULTIPLY = (a, b, y, size) -> Elementwise.multiply(a, b, y, 0, size);

  BinaryFunction SUBTRACT =
      (a, b, y, size) -> {
        for (int i = 0; i < size; i++) {
          y[i] = a[i] - b[i];
        }
      };

  BinaryFunction DIVIDE =
      (a, b, y, size) -> {
        for (int i = 0; i < size; i++) {
          y[i] = a[i] / b[i];
        }
      };

  BinaryFunction MINIMUM =
      (a, b, y, size) -> {
        for (int i = 0; i < size; i++) {
          y[i] = Math.min(a[i], b[i]);
        }
      };

  BinaryFunction MAXIMUM =
      (a, b, y, size) -> {
        for (int i = 0; i < size; i++) {
          y[i] = Math.max(a[i], b[i]);
        }
      };

  /** 1 where {@code a > b}, 0.5 where they are equal, and otherwise 0. */
  BinaryFunction STEP =
      (a, b, y, size) -> {
        for (int i = 0; i < size; i++) {
          y[i] = 0.5f + 0.5f * Math.signum(a[i] - b[i]);
        }
      };

  /** Sets the first {@code size} elements of {@code y}. */
  void apply(float[] a, float[] b, float[] y, int size);
}
