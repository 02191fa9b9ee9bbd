package dev.freshet.learning.compute.cpu;

import dev.freshet.learning.compute.gemm.Block;
import dev.freshet.learning.compute.gemm.Gemm;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.InputLayer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Map;
import java.util.function.UnaryOperator;

/**
 * Runs a policy's convolutions on the learner's matrix kernels. These are several times as fast as
 * the policy module's loops once compiled, but far slower before, so real-time actors do not use
 * them. Thread-safe.
 */
public final class GemmConvolutionRunner implements InputLayer.Script.Runner {
  /** Initialized by the first convolution, so that a dense policy loads no kernels. */
  private static final class Kernels {
    static final Gemm GEMM = Gemm.createFastest();
    static final ThreadLocal<float[]> PATCHES = ThreadLocal.withInitial(() -> new float[0]);

    private Kernels() {}
  }

  private final InputLayer.Script.Runner scriptRunner;

  /** Delegates TorchScript modules to {@code scriptRunner}. */
  public GemmConvolutionRunner(InputLayer.Script.Runner scriptRunner) {
    this.scriptRunner = scriptRunner;
  }

  @Override
  public UnaryOperator<float[]> bind(InputLayer.Script layer, Map<String, Tensor> tensors) {
    return scriptRunner.bind(layer, tensors);
  }

  @Override
  public UnaryOperator<float[]> bindConvolution(
      InputLayer.Conv layer, int channelCount, float[] weight, float[] bias) {
    PatchLayout layout = new PatchLayout(layer, channelCount);
    FloatBuffer source =
        ByteBuffer.allocateDirect(weight.length * Float.BYTES)
            .order(ByteOrder.nativeOrder())
            .asFloatBuffer()
            .put(0, weight);
    Gemm.Weights filters = Kernels.GEMM.bindWeights(source, bias.length, layout.patchSize);
    filters.load(0, bias.length, /* includesBackward= */ false);
    return image -> {
      float[] patches = getPatchBuffer(layout.patchCount * layout.patchSize);
      layout.extractPatches(image, patches);
      float[] featureMap = new float[layout.patchCount * bias.length];
      filters.addForward(
          new Block(patches, layout.patchCount, layout.patchSize),
          new Block(featureMap, layout.patchCount, bias.length).fillRows(bias));
      Elementwise.applyRelu(featureMap, 0, featureMap.length);
      return featureMap;
    };
  }

  private static float[] getPatchBuffer(int minSize) {
    if (Kernels.PATCHES.get().length < minSize) {
      Kernels.PATCHES.set(new float[minSize]);
    }
    return Kernels.PATCHES.get();
  }
}
