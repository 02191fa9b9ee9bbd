package dev.freshet.learning.compute.cpu;

import ai.djl.Device;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import dev.freshet.learning.compute.Devices;
import dev.freshet.learning.compute.Mlp;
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
import dev.freshet.learning.compute.backend.ThreadCounts;
import dev.freshet.learning.compute.gemm.BlasGemm;
import dev.freshet.learning.compute.gemm.Gemm;
import dev.freshet.learning.compute.nn.ConvNetSpec;
import dev.freshet.learning.compute.nn.LstmSpec;
import dev.freshet.learning.compute.nn.NetworkSpec;
import dev.freshet.learning.compute.torch.AutogradNetwork;
import dev.freshet.learning.compute.torch.SignalMask;
import dev.freshet.learning.compute.torch.TorchThreadPool;
import java.util.List;
import java.util.function.Supplier;

/**
 * The backend for a single CPU. Dense layers, convolutions, LSTMs, matrices and Adam run on
 * Freshet's own kernels. TorchScript modules and layer-normalized MLPs run as PyTorch operators.
 */
public final class CpuBackend implements Backend {
  private final Workspace workspace;
  private final ThreadCounts threadCounts;

  /** Stays 1 without PyTorch layers, because an idle pool would spin on the kernels' cores. */
  private int torchThreads = 1;

  private boolean hasTorchLayers;

  public CpuBackend(ThreadCounts threadCounts) {
    this.threadCounts = threadCounts;
    Gemm gemm =
        threadCounts.blasThreads() == 0
            ? Gemm.createFastest()
            : new BlasGemm(threadCounts.blasThreads());
    workspace =
        new Workspace(
            Devices.createManager(Device.cpu()),
            gemm,
            new WorkerPool(threadCounts.kernelThreads()));
    // PyTorch's default is a thread for each core, which would compete with the broker and actors.
    TorchThreadPool.initializeSize(torchThreads);
  }

  @Override
  public NDManager getManager() {
    return workspace.manager;
  }

  @Override
  public GradientTape getTape() {
    return workspace.tape;
  }

  @Override
  public String getDeviceNames() {
    return Devices.formatDevice(workspace.manager.getDevice());
  }

  @Override
  public Network createNetwork(NetworkSpec spec, Parameters parameters) {
    if (spec instanceof Mlp mlp && !mlp.layerNorm()) {
      return new CpuMlp(workspace, mlp, parameters);
    }
    if (spec instanceof ConvNetSpec convNet) {
      return new CpuConvNet(workspace, convNet, parameters);
    }
    enableTorchThreads();
    return new AutogradNetwork(spec, parameters);
  }

  @Override
  public SequenceLayer createLstm(LstmSpec spec, Parameters parameters) {
    return new CpuLstm(workspace, spec, parameters);
  }

  @Override
  public NetworkSubset createSubset(List<Network> networks, int subsetSize) {
    return new DirectSubset(networks);
  }

  @Override
  public Matrix toMatrix(NDArray tensor, boolean recordsGradient) {
    return workspace.toMatrix(tensor, recordsGradient);
  }

  @Override
  public Supplier<Matrix> createTrainedRow(Parameters parameters) {
    ParameterSlice slice = ParameterSlice.wrapVector(workspace, parameters);
    return () -> slice.toRow(true);
  }

  @Override
  public Matrix createConstantRow(float... values) {
    return workspace.createConstantRow(values.clone());
  }

  @Override
  public void interpolateInPlace(NDArray target, NDArray source, NDArray weight) {
    PolyakKernel.interpolate(
        workspace.workers,
        Workspace.getBuffer(target),
        Workspace.getBuffer(source),
        Workspace.getBuffer(weight).get(0));
  }

  @Override
  public Adam createAdam(List<Parameters> parameters) {
    return new CpuAdam(parameters, workspace.workers);
  }

  @Override
  public MovingAverage createMovingAverage(NDArray means, NDArray counts, int window) {
    return new CpuMovingAverage(means, counts, window);
  }

  @Override
  public InputTransfer createInputTransfer(List<InputTransfer.Block> blocks) {
    return InputTransfer.ZeroCopy.wrapBlocks(workspace.manager, blocks);
  }

  @Override
  public void enableTorchThreads() {
    hasTorchLayers = true;
    torchThreads = threadCounts.torchThreads();
    TorchThreadPool.ensureSize(torchThreads);
  }

  @Override
  public boolean runUpdate(Runnable update) {
    TorchThreadPool.ensureSize(torchThreads);
    return hasTorchLayers ? SignalMask.runMasked(() -> tryUpdate(update)) : tryUpdate(update);
  }

  private boolean tryUpdate(Runnable update) {
    try {
      workspace.runInScope(update);
      return true;
    } catch (CpuAdam.NonFiniteStepException e) {
      return false;
    }
  }

  @Override
  public void runInMinibatchScope(Runnable minibatchStep) {
    workspace.runInScope(minibatchStep);
  }

  /** Returns immediately, because updates are synchronous. */
  @Override
  public void awaitUpdate() {}

  /** Returns 0, because a non-finite step always aborts its update. */
  @Override
  public long getNonFiniteCount() {
    return 0;
  }

  @Override
  public void close() {
    workspace.workers.close();
    workspace.manager.close();
  }
}
