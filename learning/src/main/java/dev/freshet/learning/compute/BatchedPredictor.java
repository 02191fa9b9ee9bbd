package dev.freshet.learning.compute;

import static java.util.Objects.requireNonNull;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDArrays;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import dev.freshet.learning.compute.backend.Backend;
import dev.freshet.learning.compute.backend.ThreadCounts;
import dev.freshet.learning.compute.cpu.ScratchAllocator;
import dev.freshet.learning.compute.nn.LayerCompiler;
import dev.freshet.learning.compute.nn.LstmSpec;
import dev.freshet.learning.compute.nn.TensorNames;
import dev.freshet.learning.compute.torch.DeviceToHost;
import dev.freshet.learning.compute.torch.TorchScriptFile;
import dev.freshet.learning.compute.torch.TorchScriptModule;
import dev.freshet.policy.Policy;
import dev.freshet.policy.PolicyMetadata;
import dev.freshet.policy.Predictor;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.policy.layers.Layer;
import dev.freshet.policy.layers.Lstm;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Runs a policy file's forward pass on a device, for a batch of observations. Not thread-safe. */
public final class BatchedPredictor implements Predictor, AutoCloseable {
  private final Trainer trainer;
  private final NDManager manager;
  private final Path moduleFile;
  private final List<Consumer<Map<String, Tensor>>> loaders = new ArrayList<>();
  private final List<NDArray> boundTensors = new ArrayList<>();
  private final LayerCompiler.Operation network;
  private PolicyMetadata metadata;
  private ByteBuffer stagingBuffer = ScratchAllocator.allocateDirect(0);

  /** The batch's recurrent states, which the LSTM replaces during a forward pass. */
  private @Nullable NDArray states;

  /**
   * Compiles a policy and loads its weights.
   *
   * @param file the policy
   * @param device a device name that {@link Devices#resolveDevices} accepts
   * @param threadCount the number of CPU threads for a forward pass
   * @param moduleFile the TorchScript module, which is opened only if the policy has one
   */
  public BatchedPredictor(PolicyFile file, String device, int threadCount, Path moduleFile) {
    this.moduleFile = moduleFile;
    metadata = Policy.validateFile(file);
    // A batch has too few rows to partition, so an MLP is parallelized by BLAS over each layer's
    // outputs.
    boolean isMlp = file.description().layers().stream().noneMatch(InputLayer.class::isInstance);
    Backend backend =
        Devices.createBackend(
            Devices.resolveDevices(List.of(device)),
            isMlp ? new ThreadCounts(1, threadCount, 1) : new ThreadCounts(1, 1, threadCount));
    backend.enableTorchThreads();
    trainer = new Trainer(backend, 0);
    manager = backend.getManager();
    try {
      network =
          new LayerCompiler(
                  manager,
                  name -> bindTensor(name, file.tensors()),
                  layer -> compileLayerOverride(layer, file.tensors()))
              .compileLayers(file.description().layers());
      loadWeights(file);
    } catch (RuntimeException e) {
      trainer.close();
      throw e;
    }
  }

  public String getDeviceName() {
    return trainer.getDeviceNames();
  }

  /**
   * Loads the weights of {@code file}, which must satisfy {@link PolicyFile#hasSameArchitecture}
   * with the first file.
   */
  public void loadWeights(PolicyFile file) {
    trainer.runUpdate(() -> loaders.forEach(loader -> loader.accept(file.tensors())));
    metadata =
        new PolicyMetadata(
            file.description().version(),
            metadata.spaces(),
            file.description().rule(),
            metadata.stateWidth());
  }

  @Override
  public PolicyMetadata metadata() {
    return metadata;
  }

  @Override
  public Prediction predict(float[][] observations, float[][] initialStates) {
    int rowCount = observations.length;
    int inputCount = rowCount * observations[0].length;
    int floatCount = inputCount + rowCount * metadata.stateWidth();
    if (stagingBuffer.capacity() < floatCount * Float.BYTES) {
      stagingBuffer = ScratchAllocator.allocateDirect(floatCount + floatCount / 2);
    }
    float[][] outputs = new float[rowCount][];
    float[][] finalStates = new float[rowCount][0];
    trainer.runUpdate(() -> {
      states = metadata.stateWidth() == 0 ? null : uploadRows(initialStates, inputCount);
      downloadRows(network.apply(uploadRows(observations, 0), boundTensors), outputs);
      if (states != null) {
        downloadRows(states, finalStates);
      }
    });
    return new Prediction(metadata, outputs, finalStates);
  }

  private NDArray uploadRows(float[][] rows, int offset) {
    ByteBuffer block =
        stagingBuffer
            .slice(offset * Float.BYTES, rows.length * rows[0].length * Float.BYTES)
            .order(ByteOrder.nativeOrder());
    FloatBuffer floats = block.asFloatBuffer();
    Stream.of(rows).forEach(floats::put);
    return manager.create(block, new Shape(rows.length, rows[0].length), DataType.FLOAT32);
  }

  private static void downloadRows(NDArray tensor, float[][] rows) {
    float[] values = DeviceToHost.readFloats(tensor);
    int width = values.length / rows.length;
    Arrays.setAll(rows, row -> Arrays.copyOfRange(values, row * width, (row + 1) * width));
  }

  /** Compiles dense layers, which run on the backend's kernel, and the stateful layers. */
  private Optional<LayerCompiler.Operation> compileLayerOverride(
      Layer layer, Map<String, Tensor> tensors) {
    return switch (layer) {
      case Layer.Dense dense -> Optional.of(compileDense(dense, tensors));
      case Lstm lstm -> Optional.of(compileLstm(lstm, tensors));
      case InputLayer.Script script -> Optional.of(compileTorchScript(script));
      default -> Optional.empty();
    };
  }

  private LayerCompiler.Operation compileTorchScript(InputLayer.Script layer) {
    TorchScriptModule module =
        new TorchScriptModule(new TorchScriptFile(moduleFile, layer.sha256()), layer, manager);
    loaders.add(module::loadParameters);
    return (input, unused) -> module.forward(module.splitInputs(input));
  }

  private LayerCompiler.Operation compileDense(Layer.Dense layer, Map<String, Tensor> tensors) {
    int inputs = getTensorShape(layer.name() + TensorNames.WEIGHT_SUFFIX, tensors).get(1);
    Network affine = trainer.network(layer.name(), new Mlp(inputs, List.of(), layer.outputs()));
    registerLoader(
        affine.parameters(), layer.name(), TensorNames.WEIGHT_SUFFIX, TensorNames.BIAS_SUFFIX);
    LayerCompiler.Operation operation = (input, unused) -> affine.infer(input);
    return layer.relu() ? operation.andThen(LayerCompiler.Operation.RELU) : operation;
  }

  private LayerCompiler.Operation compileLstm(Lstm layer, Map<String, Tensor> tensors) {
    LstmSpec lstmSpec =
        new LstmSpec(
            getTensorShape(layer.name() + TensorNames.INPUT_WEIGHT_SUFFIX, tensors).get(1),
            layer.size());
    Parameters weights =
        trainer.parameters(layer.name(), new float[(int) lstmSpec.getParameterCount()]);
    registerLoader(
        weights,
        layer.name(),
        TensorNames.INPUT_WEIGHT_SUFFIX,
        TensorNames.RECURRENT_WEIGHT_SUFFIX,
        TensorNames.BIAS_SUFFIX);
    NDArray forgetBias = trainer.constant(lstmSpec.createForgetBias());
    return (input, unused) -> {
      NDList finalStates =
          lstmSpec
              .applyLstm(input.expandDims(0), requireNonNull(states), weights.values(), forgetBias)
              .subNDList(1);
      states = NDArrays.concat(finalStates, 2);
      return finalStates.get(0).reshape(-1, layer.size());
    };
  }

  /**
   * Allocates the tensor {@code name} on the device, and returns its index in {@link
   * #boundTensors}.
   */
  private int bindTensor(String name, Map<String, Tensor> tensors) {
    Shape shape = new Shape(getTensorShape(name, tensors).stream().mapToLong(n -> n).toArray());
    Parameters vector = trainer.parameters(name, new float[(int) shape.size()]);
    registerLoader(vector, name, "");
    boundTensors.add(vector.values().reshape(shape));
    return boundTensors.size() - 1;
  }

  private static List<Integer> getTensorShape(String name, Map<String, Tensor> tensors) {
    return requireNonNull(tensors.get(name)).shape();
  }

  /**
   * Makes {@link #loadWeights} fill {@code vector} with the tensors {@code name + suffix},
   * concatenated.
   */
  private void registerLoader(Parameters vector, String name, String... suffixes) {
    loaders.add(tensors -> {
      FloatBuffer flat = FloatBuffer.allocate((int) vector.values().size());
      Stream.of(suffixes)
          .forEach(suffix -> flat.put(requireNonNull(tensors.get(name + suffix)).values()));
      vector.load(flat.array());
    });
  }

  @Override
  public void close() {
    trainer.close();
  }
}
