package dev.freshet.learning.compute.cpu;

/** An elementwise function. Each has its own loop, so that the JIT compiler can vectorize it. */
@FunctionalInterface
interface UnaryFunction {
  UnaryFunction NEGATE =
      (x, y, size) -> {
        for (int i = 0; i < size; i++) {
          y[i] = -x[i];
        }
      };

  UnaryFunction ABS =
      (x, y, size) -> {
        for (int i = 0; i < size; i++) {
          y[i] = Math.abs(x[i]);
        }
      };

  UnaryFunction SIGN =
      (x, y, size) -> {
        for (int i = 0; i < size; i++) {
          y[i] = Math.signum(x[i]);
        }
      };

  UnaryFunction SQRT =
      (x, y, size) -> {
        for (int i = 0; i < size; i++) {
          y[i] = (float) Math.sqrt(x[i]);
        }
      };

  UnaryFunction EXP =
      (x, y, size) -> {
        for (int i = 0; i < size; i++) {
          y[i] = (float) Math.exp(x[i]);
        }
      };

  UnaryFunction LOG =
      (x, y, size) -> {
        for (int i = 0; i < size; i++) {
          y[i] = (float) Math.log(x[i]);
        }
      };

  UnaryFunction ONE_MINUS_SQUARE =
      (x, y, size) -> {
        for (int i = 0; i < size; i++) {
          y[i] = 1 - x[i] * x[i];
        }
      };

  UnaryFunction TANH =
      (x, y, size) -> {
        System.arraycopy(x, 0, y, 0, size);
        Elementwise.applyTanh(y, 0, size);
      };

  /** Sets the first {@code size} elements of {@code y}. */
  void apply(float[] x, float[] y, int size);
}
