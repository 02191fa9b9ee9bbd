package dev.freshet.learning.compute.cpu;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class ElementwiseTest {
  @Test
  void tanhIsBoundedAndAccurateAtEveryMagnitude() {
    float[] x = new float[400_000];
    for (int i = 0; i < x.length; i++) {
      x[i] = (float) ((i % 2 * 2 - 1) * Math.exp(-20 + 25.0 * i / x.length));
    }
    float[] y = x.clone();
    Elementwise.applyTanh(y, 0, y.length);

    double maxRelativeError = 0;
    float maxMagnitude = 0;
    for (int i = 0; i < x.length; i++) {
      maxRelativeError = Math.max(maxRelativeError, Math.abs(y[i] / Math.tanh(x[i]) - 1));
      maxMagnitude = Math.max(maxMagnitude, Math.abs(y[i]));
    }
    assertThat(maxRelativeError).isLessThan(5e-7);
    assertThat(maxMagnitude).isEqualTo(1);
  }

  @Test
  void tanhSaturatesAtInfinityAndPropagatesNaN() {
    float[] x = {Float.NEGATIVE_INFINITY, Float.POSITIVE_INFINITY, Float.NaN, 0};
    Elementwise.applyTanh(x, 0, x.length);
    assertThat(x).isEqualTo(new float[] {-1, 1, Float.NaN, 0});
  }
}
