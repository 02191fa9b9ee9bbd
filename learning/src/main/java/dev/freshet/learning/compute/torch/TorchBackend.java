package dev.freshet.learning.compute.torch;

import ai.djl.Device;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import dev.freshet.learning.compute.Devices;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.backend.Adam;
import dev.freshet.learning.compute.backend.Backend;
import dev.freshet.learning.compute.backend.DirectSubset;
import dev.freshet.learning.compute.backend.GradientTape;
import dev.freshet.learning.compute.backend.InputTransfer;
import dev.freshet.learning.compute.backend.Matrix;
import dev.freshet.learning.compute.backend.MovingAverage;
import dev.freshet.learning.compute.backend.NetworkSubset;
import dev.freshet.learning.compute.backend.SequenceLayer;
import dev.freshet.learning.compute.nn.LstmSpec;
import dev.freshet.learning.compute.nn.NetworkSpec;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/**
 * The backend that runs everything as PyTorch operators, on a GPU or on several devices. Given a
 * CPU, it runs the same code as on a GPU.
 */
public final class TorchBackend implements Backend {
  /** One for each device. The first device holds the parameters. */
  private final List<NDManager> managers;

  private final GradientTape tape;
  private final NonFiniteCounter nonFiniteCounter;
  private final int threadCount;

  public TorchBackend(List<Device> devices, int threadCount) {
    this.threadCount = threadCount;
    managers = devices.stream().map(Devices::createManager).toList();
    TorchThreadPool.initializeSize(threadCount);
    tape = new GradientTape(managers.getFirst());
    nonFiniteCounter = new NonFiniteCounter(managers.getFirst());
  }

  @Override
  public NDManager getManager() {
    return managers.getFirst();
  }

  @Override
  public GradientTape getTape() {
    return tape;
  }

  @Override
  public String getDeviceNames() {
    return managers.stream()
        .map(manager -> Devices.formatDevice(manager.getDevice()))
        .collect(Collectors.joining(", "));
  }

  @Override
  public Network createNetwork(NetworkSpec spec, Parameters parameters) {
    return managers.size() == 1
        ? new AutogradNetwork(spec, parameters)
        : new DataParallelNetwork(spec, parameters, managers, tape);
  }

  @Override
  public SequenceLayer createLstm(LstmSpec spec, Parameters parameters) {
    NDArray forgetBias = Parameters.createVector(getManager(), spec.createForgetBias());
    return (inputs, states, scope) ->
        spec.applyLstm(
                scope.includesInput ? inputs : inputs.stopGradient(),
                states,
                scope.includesParameters ? parameters.train() : parameters.values(),
                forgetBias)
            .get(0)
            .reshape(-1, spec.size());
  }

  @Override
  public NetworkSubset createSubset(List<Network> networks, int subsetSize) {
    return subsetSize == networks.size()
        ? new DirectSubset(networks)
        : new GatheredSubset(getManager(), networks, subsetSize);
  }

  @Override
  public Matrix toMatrix(NDArray tensor, boolean recordsGradient) {
    return TorchMatrix.fromTensor(recordsGradient ? tensor : tensor.stopGradient(), tape);
  }

  @Override
  public Supplier<Matrix> createTrainedRow(Parameters parameters) {
    return () -> toMatrix(parameters.train(), true);
  }

  @Override
  public Matrix createConstantRow(float... values) {
    return toMatrix(Parameters.createVector(getManager(), values), false);
  }

  @Override
  public void interpolateInPlace(NDArray target, NDArray source, NDArray weight) {
    target.addi(source.sub(target).muli(weight));
  }

  @Override
  public Adam createAdam(List<Parameters> parameters) {
    return new DeviceAdam(getManager(), parameters, nonFiniteCounter);
  }

  @Override
  public MovingAverage createMovingAverage(NDArray means, NDArray counts, int window) {
    return new DeviceMovingAverage(means, counts, window);
  }

  @Override
  public InputTransfer createInputTransfer(List<InputTransfer.Block> blocks) {
    return new InputTransfer.Packed(getManager(), blocks);
  }

  @Override
  public boolean prefersFixedShapes() {
    return true;
  }

  /** Does nothing, because this backend always uses PyTorch's threads. */
  @Override
  public void enableTorchThreads() {}

  @Override
  public boolean runUpdate(Runnable update) {
    TorchThreadPool.ensureSize(threadCount);
    // The input transfer that begins an update waits for the device anyway.
    awaitUpdate();
    return SignalMask.runMasked(() -> {
      update.run();
      return true;
    });
  }

  @Override
  public void runInMinibatchScope(Runnable minibatchStep) {
    minibatchStep.run();
  }

  @Override
  public void awaitUpdate() {
    nonFiniteCounter.resolvePendingSteps();
  }

  @Override
  public long getNonFiniteCount() {
    awaitUpdate();
    return nonFiniteCounter.getCount();
  }

  @Override
  public void close() {
    managers.forEach(NDManager::close);
  }
}
