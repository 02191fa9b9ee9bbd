package dev.freshet.learning.compute.backend;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.nn.LstmSpec;
import dev.freshet.learning.compute.nn.NetworkSpec;
import java.util.List;
import java.util.function.Supplier;

/**
 * The device-specific part of a {@link dev.freshet.learning.compute.Trainer}: it owns the native
 * memory, and implements networks, matrices, Adam and input transfer.
 */
public interface Backend extends AutoCloseable {
  /** Returns the manager of the device that holds the parameters. */
  NDManager getManager();

  GradientTape getTape();

  /** Returns the devices as a config names them, separated by commas. */
  String getDeviceNames();

  Network createNetwork(NetworkSpec spec, Parameters parameters);

  SequenceLayer createLstm(LstmSpec spec, Parameters parameters);

  /**
   * Creates a subset of {@code subsetSize} of the {@code networks}, which share one architecture.
   */
  NetworkSubset createSubset(List<Network> networks, int subsetSize);

  /**
   * Returns {@code tensor} as a matrix. Its last axis becomes the columns.
   *
   * @param recordsGradient whether the matrix's gradient flows back to {@code tensor}
   */
  Matrix toMatrix(NDArray tensor, boolean recordsGradient);

  /**
   * Returns a supplier of {@code parameters} as a row, which receives the gradient of the next
   * loss.
   */
  Supplier<Matrix> createTrainedRow(Parameters parameters);

  /** Returns a single row that stays valid until the backend is closed. */
  Matrix createConstantRow(float... values);

  /** Applies {@code target += weight * (source - target)}, where {@code weight} has one element. */
  void interpolateInPlace(NDArray target, NDArray source, NDArray weight);

  Adam createAdam(List<Parameters> parameters);

  /**
   * Returns averages over {@code window} samples, whose state is {@code means} and {@code counts}.
   */
  MovingAverage createMovingAverage(NDArray means, NDArray counts, int window);

  InputTransfer createInputTransfer(List<InputTransfer.Block> blocks);

  /** Returns whether batches of variable size should be padded to a few recurring shapes. */
  default boolean prefersFixedShapes() {
    return false;
  }

  /**
   * Declares that updates include layers that run as PyTorch operators and need its thread pool.
   */
  void enableTorchThreads();

  /**
   * Runs {@code update}.
   *
   * @return false if the update was aborted at a non-finite optimizer step
   */
  boolean runUpdate(Runnable update);

  /** Runs {@code minibatchStep} within an update, then releases the scratch memory that it used. */
  void runInMinibatchScope(Runnable minibatchStep);

  /** Waits for the last update, after which every {@link Adam#getStepCount} is exact. */
  void awaitUpdate();

  /** Returns the number of updates that had a non-finite step, but ran to completion. */
  long getNonFiniteCount();

  @Override
  void close();
}
