package dev.freshet.learning.compute.gemm;

import dev.freshet.learning.compute.cpu.ScratchAllocator;
import dev.freshet.learning.compute.torch.TorchThreadPool;
import java.nio.FloatBuffer;

/** Matrix products on OpenBLAS, which reads the weights in place and native copies of the rest. */
public final class BlasGemm implements Gemm {
  private final ThreadLocal<ScratchAllocator> allocators =
      ThreadLocal.withInitial(ScratchAllocator::new);

  @FunctionalInterface
  private interface Product {
    void addTo(FloatBuffer left, FloatBuffer result);
  }

  /** Sets the size of OpenBLAS's thread pool, which the whole process shares. */
  public BlasGemm(int threadCount) {
    if (Blas.getThreadCount() != threadCount) {
      Blas.setThreadCount(threadCount);
      // That call also configures the MKL that is linked into PyTorch.
      TorchThreadPool.invalidateSize();
    }
  }

  @Override
  public String getName() {
    return "OpenBLAS";
  }

  @Override
  public Weights bindWeights(FloatBuffer source, int outputCount, int inputCount) {
    return new Weights() {
      @Override
      public void load(int from, int to, boolean includesBackward) {}

      @Override
      public void addForward(Block input, Block output) {
        addProduct(
            input,
            output,
            (x, y) ->
                Blas.multiplyByTranspose(
                    input.rowCount(), outputCount, inputCount, x, source, 1, y));
      }

      @Override
      public void addBackward(Block outputGradient, Block inputGradient) {
        addProduct(
            outputGradient,
            inputGradient,
            (dy, dx) ->
                Blas.multiplyMatrices(
                    outputGradient.rowCount(), inputCount, outputCount, dy, source, 1, dx));
      }
    };
  }

  @Override
  public void addWeightGradient(Block outputGradient, Block input, Block weightGradient) {
    addProduct(
        outputGradient,
        weightGradient,
        (dy, dw) ->
            Blas.multiplyTransposeBy(
                weightGradient.rowCount(),
                input.columnCount(),
                input.rowCount(),
                dy,
                copyToNative(input),
                1,
                dw));
  }

  /** Returns an equal share for each thread, because each product packs the weights again. */
  @Override
  public int getRowsPerTask(int rowCount, int threadCount) {
    return Math.ceilDiv(rowCount, threadCount);
  }

  private void addProduct(Block left, Block result, Product product) {
    FloatBuffer sum = copyToNative(result);
    product.addTo(copyToNative(left), sum);
    sum.get(0, result.data(), result.offset(), sum.capacity());
    allocators.get().releaseTo(0);
  }

  private FloatBuffer copyToNative(Block block) {
    int size = block.rowCount() * block.columnCount();
    FloatBuffer copy = allocators.get().allocateFloats(size).asFloatBuffer();
    int runLength = block.stride() == block.columnCount() ? size : block.columnCount();
    for (int run = 0; run * runLength < size; run++) {
      copy.put(run * runLength, block.data(), block.getRowOffset(run), runLength);
    }
    return copy;
  }
}
