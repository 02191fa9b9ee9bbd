package dev.freshet.learning.compute;

import ai.djl.Device;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.NDScope;
import dev.freshet.learning.compute.torch.DeviceToHost;
import dev.freshet.learning.compute.torch.SignalMask;
import dev.freshet.learning.compute.torch.TorchScriptFile;
import dev.freshet.learning.compute.torch.TorchScriptModule;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.InputLayer;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * Runs a policy's TorchScript module on the CPU, for Java actors. The file is opened when the first
 * policy that needs it is loaded. All policies share one instance of the module, so their calls are
 * serialized.
 */
public final class ScriptRunner implements InputLayer.Script.Runner, AutoCloseable {
  private final Function<InputLayer.Script, TorchScriptFile> fileProvider;
  private final Map<InputLayer.Script, LoadedModule> modules = new HashMap<>();

  private static final class LoadedModule {
    final NDManager manager = Devices.createManager(Device.cpu());
    final TorchScriptModule module;
    Object loadedTensors = this;

    LoadedModule(TorchScriptFile file, InputLayer.Script layer) {
      module = new TorchScriptModule(file, layer, manager);
    }
  }

  public ScriptRunner(Path file) {
    fileProvider = layer -> new TorchScriptFile(file, layer.sha256());
  }

  public ScriptRunner(TorchScriptFile file) {
    fileProvider = file::forLayer;
  }

  @Override
  public synchronized UnaryOperator<float[]> bind(
      InputLayer.Script layer, Map<String, Tensor> tensors) {
    LoadedModule loaded =
        modules.computeIfAbsent(
            layer, unused -> new LoadedModule(fileProvider.apply(layer), layer));
    return x -> SignalMask.runMasked(() -> runModule(loaded, tensors, x));
  }

  @SuppressWarnings(
      "ReferenceEquality") // Comparing the tensors by value would cost as much as loading them.
  private synchronized float[] runModule(
      LoadedModule loaded, Map<String, Tensor> tensors, float[] x) {
    NDScope scope = new NDScope();
    try (scope) {
      if (loaded.loadedTensors != tensors) {
        loaded.module.loadParameters(tensors);
        loaded.loadedTensors = tensors;
      }
      return DeviceToHost.readFloats(
          loaded.module.forward(
              loaded.module.splitInputs(loaded.manager.create(x).reshape(1, -1))));
    }
  }

  @Override
  public synchronized void close() {
    modules.values().forEach(loaded -> loaded.manager.close());
  }
}
