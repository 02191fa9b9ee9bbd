package dev.freshet.learning.compute.torch;

import ai.djl.Device;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import ai.djl.pytorch.jni.JniUtils;
import dev.freshet.learning.compute.Devices;

/**
 * Sets the size of PyTorch's intra-op pool, which is a property of the calling thread.
 *
 * <p>The size affects how sums are rounded, so a policy must run with the same size whichever
 * policies share its thread. Each update therefore requests its size here. PyTorch is called only
 * when that size changes: once for each thread in a job whose policies all need the same size.
 */
public final class TorchThreadPool {
  private static final ThreadLocal<Integer> CURRENT_SIZE = ThreadLocal.withInitial(() -> 0);

  /** Above PyTorch's grain size of 32,768, so that filling a tensor uses the pool. */
  private static final int PARALLEL_ELEMENT_COUNT = 1 << 16;

  private TorchThreadPool() {}

  public static void ensureSize(int threadCount) {
    if (CURRENT_SIZE.get() != threadCount) {
      // Triggers PyTorch's lazy initialization of this thread, which would otherwise later apply
      // the size that any thread set last.
      JniUtils.getNumThreads();
      JniUtils.setNumThreads(threadCount);
      CURRENT_SIZE.set(threadCount);
      if (threadCount > 1) {
        startWorkers();
      }
    }
  }

  /** Starts the pool's workers under {@link SignalMask}, so that they inherit the mask. */
  private static void startWorkers() {
    try (NDManager manager = Devices.createManager(Device.cpu())) {
      SignalMask.runMasked(() -> manager.ones(new Shape(PARALLEL_ELEMENT_COUNT)));
    }
  }

  /** Sets the size only if it has not been set for the calling thread. */
  public static void initializeSize(int threadCount) {
    if (CURRENT_SIZE.get() == 0) {
      ensureSize(threadCount);
    }
  }

  /** Makes the next {@link #ensureSize} call PyTorch. Call after reconfiguring its MKL. */
  public static void invalidateSize() {
    CURRENT_SIZE.remove();
  }
}
