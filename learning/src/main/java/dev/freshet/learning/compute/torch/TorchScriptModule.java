package dev.freshet.learning.compute.torch;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.NDScope;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.pytorch.engine.PtNDArray;
import ai.djl.pytorch.engine.PtNDManager;
import ai.djl.pytorch.engine.PtSymbolBlock;
import ai.djl.pytorch.jni.IValueUtils;
import ai.djl.pytorch.jni.JniUtils;
import dev.freshet.learning.compute.ColumnOps;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.RowOps;
import dev.freshet.learning.compute.nn.LayerCompiler;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.schemas.InputException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * A TorchScript module on a device. It stays in evaluation mode, so it uses no random numbers and
 * has no state other than its parameters.
 */
public final class TorchScriptModule {
  /**
   * Names the module in errors. Its path may be that of a temporary copy, which would not help the
   * user.
   */
  private static final String ERROR_SUBJECT = "the TorchScript module";

  private static final Pattern RESERVED_NAMES =
      Pattern.compile("dense\\d+\\..*|normalizer[./].*|memory\\.(input|recurrent|bias)");

  private static final String ENCODE_IMAGES_METHOD = "encode_images";
  private static final String FORWARD_ENCODED_METHOD = "forward_encoded";

  private final TorchScriptFile file;
  private final NDManager manager;
  private final InputLayer.Script layer;
  private final PtSymbolBlock block;
  private final Map<String, ModuleParameter> parameters = new LinkedHashMap<>();

  /** The file's values of the parameters that {@link #loadParameter} has changed. */
  private final Map<String, float[]> replacedFileValues = new HashMap<>();

  /** Whether images keep their channels-last memory format, in which convolutions are faster. */
  private boolean acceptsChannelsLast = true;

  /**
   * A parameter tensor of the module, and a flat view of its memory that is detached from autograd.
   */
  record ModuleParameter(PtNDArray tensor, NDArray flat, boolean trainable) {
    List<Integer> getShape() {
      return Arrays.stream(tensor.getShape().getShape()).mapToObj(Math::toIntExact).toList();
    }
  }

  /**
   * Loads the module.
   *
   * @throws InputException unless {@code file} holds a module that is compatible with {@code layer}
   */
  public TorchScriptModule(TorchScriptFile file, InputLayer.Script layer, NDManager manager) {
    this.file = file;
    this.manager = manager;
    this.layer = layer;
    byte[] bytes = file.forLayer(layer).readVerified();
    try {
      block =
          JniUtils.loadModule((PtNDManager) manager, new ByteArrayInputStream(bytes), true, false);
    } catch (IOException | RuntimeException e) {
      throw createModuleError(
          "cannot be loaded; expected a file from torch.jit.save that uses no operator of a newer PyTorch",
          e);
    }
    JniUtils.enableInferenceMode(block);
    for (NDArray tensor : JniUtils.moduleGetParams(block, (PtNDManager) manager)) {
      boolean trainable = tensor.hasGradient();
      tensor.setRequiresGradient(false);
      parameters.put(
          tensor.getName(),
          validateParameter(
              new ModuleParameter(
                  (PtNDArray) tensor, tensor.stopGradient().reshape(-1), trainable)));
    }
    NDScope scope = new NDScope();
    try (scope) {
      try {
        validateForwardPass();
      } catch (InputException e) {
        // A module that calls view requires contiguous images. Any other failure recurs.
        acceptsChannelsLast = false;
        validateForwardPass();
      }
    }
  }

  private ModuleParameter validateParameter(ModuleParameter parameter) {
    String name =
        ERROR_SUBJECT + "'s parameter " + InputException.quote(parameter.tensor().getName());
    if (parameter.tensor().getDataType() != DataType.FLOAT32
        || RESERVED_NAMES.matcher(parameter.tensor().getName()).matches()) {
      throw new InputException(
          name
              + " has type "
              + parameter.tensor().getDataType()
              + "; expected float32 and a name that does not match the reserved pattern "
              + RESERVED_NAMES);
    }
    NDScope scope = new NDScope();
    try (scope) {
      NDArray originalValues = parameter.flat().duplicate();
      if (!parameter.flat().addi(1).contentEquals(parameter.tensor().reshape(-1))) {
        throw new InputException(
            name
                + " must be contiguous and finite; call contiguous() on it and remove NaN values before saving");
      }
      Parameters.copyInPlace(parameter.flat(), originalValues);
    }
    return parameter;
  }

  /** Returns arbitrary inputs for each argument of the module. */
  List<NDArray> createProbeInputs(int rowCount) {
    return splitInputs(
        manager
            .arange(0f, (float) (rowCount * getInputSizes().sum()))
            .sin()
            .abs()
            .reshape(rowCount, -1));
  }

  /** Returns whether two outputs differ by no more than rounding can explain. */
  static boolean isClose(NDArray expected, NDArray actual) {
    float[] first = DeviceToHost.readFloats(expected);
    float[] second = DeviceToHost.readFloats(actual);
    return first.length == second.length
        && IntStream.range(0, first.length)
            .noneMatch(i -> Math.abs(first[i] - second[i]) > 1e-2 * (1 + Math.abs(first[i])));
  }

  private void validateForwardPass() {
    // Tracing can fix the batch size as a constant, and 3 is unlikely to be the traced size.
    Shape expectedShape = new Shape(3, layer.outputs());
    List<NDArray> inputs = createProbeInputs(3);
    NDArray batchOutput;
    NDArray singleRowOutput;
    try {
      batchOutput = forward(inputs);
      singleRowOutput =
          forward(inputs.stream().map(input -> RowOps.sliceRows(input, 0, 1)).toList());
    } catch (RuntimeException e) {
      throw createModuleError(
          "failed on inputs with per-row shapes "
              + layer.shapes()
              + " (images are passed channels-first); expected forward to return one tensor",
          e);
    }
    if (!batchOutput.getShape().equals(expectedShape)
        || batchOutput.getDataType() != DataType.FLOAT32) {
      throw new InputException(
          ERROR_SUBJECT
              + " returned "
              + batchOutput.getDataType()
              + " "
              + batchOutput.getShape()
              + " for 3 rows; expected float32 "
              + expectedShape
              + "; set algorithm.network.module.features to the module's output size");
    }
    if (!isClose(RowOps.sliceRows(batchOutput, 0, 1), singleRowOutput)
        || !batchOutput.contentEquals(forward(inputs))) {
      throw new InputException(
          ERROR_SUBJECT
              + " returned different outputs for the same observation across calls or batches; expected a deterministic module; trace module.eval()");
    }
  }

  static InputException createModuleError(String problem, Exception cause) {
    // TorchScript puts the cause after a long stack trace.
    List<String> lines = String.valueOf(cause.getMessage()).strip().lines().toList();
    String reason =
        lines.stream()
            .filter(line -> line.startsWith("RuntimeError"))
            .findFirst()
            .orElse(lines.get(0));
    return new InputException(
        ERROR_SUBJECT + " " + problem + ": " + InputException.stripControlCharacters(reason),
        cause);
  }

  private LongStream getInputSizes() {
    return layer.shapes().stream().mapToLong(shape -> shape.stream().reduce(1, (a, b) -> a * b));
  }

  /** Splits flat {@code rows} into one tensor for each argument of the module. */
  public List<NDArray> splitInputs(NDArray rows) {
    return rows.split(ColumnOps.toSplitIndices(getInputSizes()), 1);
  }

  /** Returns the parameters by name, in the module's order. */
  Map<String, ModuleParameter> getParameters() {
    return parameters;
  }

  ModuleParameter getParameter(String name) {
    return Objects.requireNonNull(parameters.get(name));
  }

  /** Loads another instance from the same file. */
  TorchScriptModule reload() {
    return new TorchScriptModule(file, layer, manager);
  }

  boolean isOnGpu() {
    return manager.getDevice().isGpu();
  }

  public NDArray forward(List<NDArray> inputs) {
    return runMethod("forward", toArguments(inputs, layer.shapes()));
  }

  /** Returns whether {@link #encodeImages} and {@link #forwardEncoded} can be called. */
  boolean hasImageStage() {
    return layer.shapes().stream().anyMatch(TorchScriptModule::isImage)
        && List.of(JniUtils.getMethodNames(block))
            .containsAll(List.of(ENCODE_IMAGES_METHOD, FORWARD_ENCODED_METHOD));
  }

  static boolean isImage(List<Integer> shape) {
    return shape.size() > 1;
  }

  /** Returns the elements of {@code inputs} that are images, or those that are not. */
  List<NDArray> selectInputs(List<NDArray> inputs, boolean selectsImages) {
    return IntStream.range(0, inputs.size())
        .filter(i -> isImage(layer.shapes().get(i)) == selectsImages)
        .mapToObj(inputs::get)
        .toList();
  }

  NDArray encodeImages(List<NDArray> images) {
    return runMethod(
        ENCODE_IMAGES_METHOD,
        toArguments(images, layer.shapes().stream().filter(TorchScriptModule::isImage).toList()));
  }

  /** Completes a forward pass on {@code inputs}, given the output of {@link #encodeImages}. */
  NDArray forwardEncoded(NDArray encoded, List<NDArray> inputs) {
    NDList arguments = new NDList(encoded);
    arguments.addAll(selectInputs(inputs, false));
    return runMethod(FORWARD_ENCODED_METHOD, arguments);
  }

  private NDList toArguments(List<NDArray> inputs, List<List<Integer>> shapes) {
    NDList arguments = new NDList();
    for (List<Integer> shape : shapes) {
      NDArray input = inputs.get(arguments.size());
      if (isImage(shape)) {
        NDArray view =
            LayerCompiler.toChannelsFirst(
                input.reshape(-1, shape.get(0), shape.get(1), shape.get(2)));
        input = acceptsChannelsLast ? view : view.reshape(-1).reshape(view.getShape());
      }
      arguments.add(input);
    }
    return arguments;
  }

  private NDArray runMethod(String name, NDList arguments) {
    // Graph optimization changes rounding after warm-up, so results would differ after a restore.
    JniUtils.setGraphExecutorOptimize(false);
    // IValueUtils.runMethod disables autograd, whereas forward reads the method from a tensor name.
    NDArray methodSelector = arguments.head().getManager().zeros(new Shape(1));
    methodSelector.setName("module_method:" + name);
    arguments.add(methodSelector);
    return IValueUtils.forward(block, arguments, true).singletonOrThrow();
  }

  public void loadParameters(Map<String, Tensor> tensors) {
    parameters.keySet().forEach(name -> loadParameter(name, tensors));
  }

  /** Loads one of {@code tensors}. {@link Tensor#MODULE_VALUE} restores the file's value. */
  void loadParameter(String name, Map<String, Tensor> tensors) {
    ModuleParameter parameter = getParameter(name);
    Tensor tensor = tensors.get(name);
    float[] fileValue = replacedFileValues.get(name);
    float[] values =
        tensor != null && tensor.isModuleValue()
            ? fileValue
            : Tensor.requireValues(tensors, name, parameter.getShape());
    if (values == null) {
      return;
    }
    if (fileValue == null) {
      fileValue = DeviceToHost.readFloats(parameter.flat());
    }
    Parameters.copyInPlace(parameter.flat(), values);
    if (Arrays.equals(values, fileValue)) {
      replacedFileValues.remove(name);
    } else {
      replacedFileValues.put(name, fileValue);
    }
  }

  /** Returns whether {@link #loadParameter} has left {@code name} at the file's value. */
  boolean hasFileValue(String name) {
    return !replacedFileValues.containsKey(name);
  }

  Tensor readParameter(String name) {
    ModuleParameter parameter = getParameter(name);
    return new Tensor(parameter.getShape(), DeviceToHost.readFloats(parameter.flat()));
  }
}
