package dev.freshet.learning.compute.cpu;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import dev.freshet.learning.compute.backend.GradientTape;
import dev.freshet.learning.compute.gemm.Gemm;
import dev.freshet.learning.compute.torch.TorchOps;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.util.function.Supplier;

/** The memory, threads and tape that the CPU kernels of one backend share. */
final class Workspace {
  final NDManager manager;
  final GradientTape tape;
  final Gemm gemm;
  final WorkerPool workers;
  final ArrayPool arrays = new ArrayPool();

  private final ScratchAllocator nativeMemory = new ScratchAllocator();
  private final NDArray scalar;
  private final FloatBuffer scalarBuffer;

  Workspace(NDManager manager, Gemm gemm, WorkerPool workers) {
    this.manager = manager;
    this.gemm = gemm;
    this.workers = workers;
    tape = new GradientTape(manager);
    scalar = manager.zeros(new Shape());
    scalarBuffer = getBuffer(scalar);
  }

  /**
   * Returns a view of the native memory of {@code tensor}, which is valid until the tensor is
   * closed.
   */
  static FloatBuffer getBuffer(NDArray tensor) {
    return tensor.toByteBuffer(true).asFloatBuffer();
  }

  /** Runs {@code task}, then releases the matrices and tensor memory that it allocated. */
  void runInScope(Runnable task) {
    int usedCount = arrays.getUsedCount();
    int offset = nativeMemory.getOffset();
    try {
      task.run();
    } finally {
      arrays.releaseTo(usedCount);
      nativeMemory.releaseTo(offset);
    }
  }

  /**
   * Returns a copy of the result of {@code inference}, and releases its other arrays at once, so
   * that the next pass reuses them.
   */
  HeapMatrix inferInScope(int rowCount, int columnCount, Supplier<HeapMatrix> inference) {
    HeapMatrix output = allocateMatrix(rowCount, columnCount);
    runInScope(() -> inference.get().toBlock().copyTo(output.toBlock()));
    return output;
  }

  /** Returns an uninitialized matrix. */
  HeapMatrix allocateMatrix(int rowCount, int columnCount) {
    return new HeapMatrix(this, arrays.allocate(rowCount, columnCount), rowCount, columnCount);
  }

  /** Returns a row that wraps {@code values}, and that stays valid after the scope ends. */
  HeapMatrix createConstantRow(float... values) {
    return new HeapMatrix(this, values, 1, values.length);
  }

  /**
   * Copies {@code tensor}, and backpropagates the copy's gradient to it if {@code recordsGradient}.
   */
  HeapMatrix toMatrix(NDArray tensor, boolean recordsGradient) {
    HeapMatrix matrix = copyFromTensor(tensor);
    if (recordsGradient) {
      matrix.addBackwardHook(
          gradient -> backpropagate(tensor, copyToTensor(gradient, tensor.getShape())));
    }
    return matrix;
  }

  /** Also accepts a {@code tensor} that autograd has not recorded, which DJL cannot detect. */
  static void backpropagate(NDArray tensor, NDArray gradient) {
    NDArray view = tensor.reshape(tensor.getShape());
    view.setRequiresGradient(true);
    TorchOps.backward(view, gradient);
  }

  /** Copies the values of {@code tensor}. Its last axis becomes the columns. */
  HeapMatrix copyFromTensor(NDArray tensor) {
    Shape shape = tensor.getShape();
    int size = Math.toIntExact(shape.size());
    int columnCount = shape.isScalar() ? 1 : (int) shape.tail();
    HeapMatrix matrix = allocateMatrix(size / columnCount, columnCount);
    if (tensor.getDataType() == DataType.INT32) {
      ByteBuffer integers = tensor.toByteBuffer(true);
      for (int i = 0; i < size; i++) {
        matrix.data[i] = (float) integers.getInt(i * Integer.BYTES);
      }
    } else {
      getBuffer(tensor.toType(DataType.FLOAT32, false)).get(matrix.data, 0, size);
    }
    return matrix;
  }

  NDArray copyToTensor(HeapMatrix matrix, Shape shape) {
    ByteBuffer copy = nativeMemory.allocateFloats(matrix.getSize());
    copy.asFloatBuffer().put(matrix.data, 0, matrix.getSize());
    return manager.create(copy, shape, DataType.FLOAT32);
  }

  /** Returns the same scalar tensor on every call, set to {@code value}. */
  NDArray toScalar(float value) {
    scalarBuffer.put(0, value);
    return scalar;
  }

  /** Runs {@code task} on ranges of the {@code rowCount} rows of a product's result. */
  void forEachRowRange(int rowCount, long multiplicationsPerRow, WorkerPool.Task task) {
    long cost = rowCount * multiplicationsPerRow;
    workers.forEachRange(
        rowCount, gemm.getRowsPerTask(rowCount, workers.getThreadCount(cost)), cost, task);
  }
}
