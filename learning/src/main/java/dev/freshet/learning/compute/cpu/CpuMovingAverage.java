package dev.freshet.learning.compute.cpu;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.backend.MovingAverage;
import java.nio.FloatBuffer;

/** Updates the memory of its two tensors directly, so it makes no DJL call. */
final class CpuMovingAverage implements MovingAverage {
  private final FloatBuffer means;
  private final FloatBuffer counts;
  private final int window;

  CpuMovingAverage(NDArray means, NDArray counts, int window) {
    this.means = Workspace.getBuffer(means);
    this.counts = Workspace.getBuffer(counts);
    this.window = window;
  }

  @Override
  public void addSamples(Matrix row) {
    float[] samples = ((HeapMatrix) row).data;
    for (int i = 0; i < means.capacity(); i++) {
      if (Float.isFinite(samples[i])) {
        float count = Math.min(counts.get(i) + 1, (float) window);
        counts.put(i, count);
        means.put(i, means.get(i) + (samples[i] / count - means.get(i) / count));
      }
    }
  }

  @Override
  public void clear() {
    for (int i = 0; i < means.capacity(); i++) {
      means.put(i, 0);
      counts.put(i, 0);
    }
  }
}
