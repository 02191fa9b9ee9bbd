package dev.freshet.policy.layers;

import java.util.function.UnaryOperator;

/** Computes an {@link InputLayer.Conv} with loops over entire planes, which the JIT vectorizes. */
record Conv2dKernel(InputLayer.Conv layer, int channels, float[] weight, float[] bias)
    implements UnaryOperator<float[]> {
  @Override
  public float[] apply(float[] x) {
    int taps = layer.kernel() * layer.kernel() * channels;
    int pixels = layer.outputHeight() * layer.outputWidth();
    float[][] sums = new float[bias.length][pixels];
    float[][] patches = new float[4][pixels];
    for (int tap = 0; tap < taps; tap += patches.length) {
      for (int i = 0; i < patches.length && tap + i < taps; i++) {
        gatherPatchColumn(x, tap + i, patches[i]);
      }
      for (int o = 0; o < sums.length; o++) {
        accumulateProducts(sums[o], patches, o * taps + tap, (o + 1) * taps);
      }
    }
    float[] y = new float[pixels * sums.length];
    for (int o = 0; o < sums.length; o++) {
      for (int p = 0; p < pixels; p++) {
        y[p * sums.length + o] = Math.max(0, sums[o][p] + bias[o]);
      }
    }
    return y;
  }

  /**
   * Fills {@code patches} with the input that filter weight {@code tap} multiplies at each output
   * pixel.
   */
  private void gatherPatchColumn(float[] x, int tap, float[] patches) {
    int rowOffset = tap / channels / layer.kernel() - layer.padding();
    int columnOffset = tap / channels % layer.kernel() - layer.padding();
    int channel = tap % channels;
    int columns = layer.outputWidth();
    for (int p = 0, row = rowOffset; p < patches.length; row += layer.stride()) {
      for (int end = p + columns, column = columnOffset; p < end; p++, column += layer.stride()) {
        boolean inside = row >= 0 && row < layer.height() && column >= 0 && column < layer.width();
        patches[p] = inside ? x[(row * layer.width() + column) * channels + channel] : 0;
      }
    }
  }

  private void accumulateProducts(float[] sum, float[][] patches, int weightIndex, int end) {
    float a = weight[weightIndex];
    float b = weightIndex + 1 < end ? weight[weightIndex + 1] : 0;
    float c = weightIndex + 2 < end ? weight[weightIndex + 2] : 0;
    float d = weightIndex + 3 < end ? weight[weightIndex + 3] : 0;
    float[] first = patches[0];
    float[] second = patches[1];
    float[] third = patches[2];
    float[] fourth = patches[3];
    for (int p = 0; p < sum.length; p++) {
      sum[p] += a * first[p] + b * second[p] + c * third[p] + d * fourth[p];
    }
  }
}
