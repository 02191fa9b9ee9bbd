package dev.freshet.learning.compute.nn;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDArrays;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import dev.freshet.learning.compute.ColumnOps;
import dev.freshet.learning.compute.torch.TorchOps;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.policy.layers.Layer;
import dev.freshet.policy.layers.Lstm;
import dev.freshet.schemas.ImageShape;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.ToIntFunction;

/**
 * Compiles a policy's layers to DJL operations. Training and batched inference both use it, so they
 * have one definition of each layer.
 */
public final class LayerCompiler {

  private final NDManager manager;
  private final ToIntFunction<String> tensorResolver;
  private final Function<Layer, Optional<Operation>> overrides;

  /** A compiled forward pass from {@code [rows, inputs]} to {@code [rows, outputs]}. */
  @FunctionalInterface
  public interface Operation {
    Operation RELU = (input, tensors) -> TorchOps.relu(input);

    /** Applies the layers, with {@code tensors} indexed as the compiler's resolver specified. */
    NDArray apply(NDArray input, List<NDArray> tensors);

    default Operation andThen(Operation next) {
      return (input, tensors) -> next.apply(apply(input, tensors), tensors);
    }
  }

  /**
   * Creates a compiler.
   *
   * @param manager the manager that owns the constants of compiled layers
   * @param tensorResolver maps a tensor's name to its index in the list that operations are given
   * @param overrides supplies the caller's implementation of a layer, if it has one. It must for
   *     the layers with state outside their tensors: {@link Lstm} and {@link InputLayer.Script}.
   */
  public LayerCompiler(
      NDManager manager,
      ToIntFunction<String> tensorResolver,
      Function<Layer, Optional<Operation>> overrides) {
    this.manager = manager;
    this.tensorResolver = tensorResolver;
    this.overrides = overrides;
  }

  /** Compiles {@code spec} to an operation on the result of {@link NetworkSpec#splitTensors}. */
  public static Operation compileNetwork(NetworkSpec spec, NDManager manager) {
    List<String> names =
        spec.getParameterSpecs().stream().map(ParameterLayout.ParameterSpec::name).toList();
    return spec.compileWith(new LayerCompiler(manager, names::indexOf, layer -> Optional.empty()));
  }

  /** Compiles {@code layers} to run in sequence. */
  public Operation compileLayers(List<? extends Layer> layers) {
    Operation sequence = (input, tensors) -> input;
    for (int index = 0; index < layers.size(); index++) {
      Layer layer = layers.get(index);
      // Feature maps are flattened only around a run of convolutions, not between them.
      boolean isFirst = index == 0 || !areConsecutiveLayers(layers.get(index - 1), layer);
      boolean isLast =
          index == layers.size() - 1 || !areConsecutiveLayers(layer, layers.get(index + 1));
      sequence =
          sequence.andThen(
              overrides.apply(layer).orElseGet(() -> compileLayer(layer, isFirst, isLast)));
    }
    return sequence;
  }

  private static boolean areConsecutiveLayers(Layer first, Layer second) {
    return first instanceof InputLayer.Conv producer
        && second instanceof InputLayer.Conv consumer
        && producer.outputHeight() == consumer.height()
        && producer.outputWidth() == consumer.width();
  }

  private Operation compileLayer(Layer layer, boolean hasFlatInput, boolean hasFlatOutput) {
    return switch (layer) {
      case Layer.Dense dense -> compileDense(dense);
      case Layer.Normalize normalize -> compileNormalize(normalize);
      case Layer.Dueling() -> (input, tensors) -> ColumnOps.combineDuelingHead(input);
      case Layer.Softmax softmax ->
          (input, tensors) -> ColumnOps.applyGroupedSoftmax(input, softmax.size());
      case Layer.Tanh() -> (input, tensors) -> input.tanh();
      case InputLayer.Branches branches -> compileBranches(branches.branches());
      case InputLayer.OneHot oneHot -> (input, tensors) -> encodeOneHot(input, oneHot.count());
      case InputLayer.Pixels pixels -> {
        NDArray scale = createScalar(InputLayer.Pixels.SCALE);
        yield (input, tensors) -> scalePixels(input, pixels.image(), scale);
      }
      case InputLayer.Conv conv -> compileConvolution(conv, hasFlatInput, hasFlatOutput);
      case InputLayer.LayerNorm norm -> compileLayerNorm(norm);
      case InputLayer.Script script -> throw createMissingOverrideError(script);
      case Lstm lstm -> throw createMissingOverrideError(lstm);
    };
  }

  private static IllegalArgumentException createMissingOverrideError(Layer layer) {
    return new IllegalArgumentException("layer " + layer + " is stateful and requires an override");
  }

  private Operation compileDense(Layer.Dense layer) {
    int weight = tensorResolver.applyAsInt(layer.name() + TensorNames.WEIGHT_SUFFIX);
    int bias = tensorResolver.applyAsInt(layer.name() + TensorNames.BIAS_SUFFIX);
    Operation affine =
        (input, tensors) -> TorchOps.linear(input, tensors.get(weight), tensors.get(bias));
    return layer.relu() ? affine.andThen(Operation.RELU) : affine;
  }

  private Operation compileLayerNorm(InputLayer.LayerNorm layer) {
    int weight = tensorResolver.applyAsInt(layer.name() + TensorNames.WEIGHT_SUFFIX);
    int bias = tensorResolver.applyAsInt(layer.name() + TensorNames.BIAS_SUFFIX);
    return (input, tensors) ->
        TorchOps.layerNorm(
            input, tensors.get(weight), tensors.get(bias), InputLayer.LayerNorm.EPSILON);
  }

  private Operation compileNormalize(Layer.Normalize layer) {
    int mean = tensorResolver.applyAsInt(layer.name() + TensorNames.MEAN_SUFFIX);
    int scale = tensorResolver.applyAsInt(layer.name() + TensorNames.SCALE_SUFFIX);
    NDArray min = createScalar(-layer.clip());
    NDArray max = createScalar(layer.clip());
    return (input, tensors) ->
        normalizeAndClip(input, tensors.get(mean), tensors.get(scale), min, max);
  }

  private Operation compileConvolution(
      InputLayer.Conv layer, boolean hasFlatInput, boolean hasFlatOutput) {
    int weight = tensorResolver.applyAsInt(layer.name() + TensorNames.WEIGHT_SUFFIX);
    int bias = tensorResolver.applyAsInt(layer.name() + TensorNames.BIAS_SUFFIX);
    Shape stride = new Shape(layer.stride(), layer.stride());
    Shape padding = new Shape(layer.padding(), layer.padding());
    return (input, tensors) -> {
      long rowCount = input.getShape().get(0);
      NDArray images =
          hasFlatInput
              ? toChannelsFirst(input.reshape(rowCount, layer.height(), layer.width(), -1))
              : input;
      NDArray kernels = toChannelsFirst(tensors.get(weight));
      NDArray featureMaps =
          TorchOps.relu(TorchOps.conv2d(images, kernels, tensors.get(bias), stride, padding));
      return hasFlatOutput ? featureMaps.transpose(0, 2, 3, 1).reshape(rowCount, -1) : featureMaps;
    };
  }

  private Operation compileBranches(List<InputLayer.Branch> branches) {
    List<Operation> operations =
        branches.stream().map(branch -> compileLayers(branch.layers())).toList();
    long[] splitIndices =
        ColumnOps.toSplitIndices(branches.stream().mapToLong(InputLayer.Branch::inputs));
    return (input, tensors) -> {
      NDList slices = input.split(splitIndices, 1);
      for (int i = 0; i < slices.size(); i++) {
        slices.set(i, operations.get(i).apply(slices.get(i), tensors));
      }
      return NDArrays.concat(slices, 1);
    };
  }

  private NDArray createScalar(float value) {
    return manager.full(new Shape(1), value);
  }

  /** Computes {@link InputLayer.OneHot} for a column of {@code indices}. */
  public static NDArray encodeOneHot(NDArray indices, int count) {
    return indices.reshape(-1).oneHot(count);
  }

  /**
   * Computes {@link InputLayer.Pixels}. Float {@code rows} may be overwritten.
   *
   * @param scale {@link InputLayer.Pixels#SCALE} as a tensor
   */
  public static NDArray scalePixels(NDArray rows, ImageShape image, NDArray scale) {
    NDArray channelsLast =
        image.planes() == 1
            ? rows
            : rows.reshape(rows.getShape().get(0), image.planes(), -1, image.depth())
                .transpose(0, 2, 1, 3)
                .reshape(rows.getShape());
    return channelsLast.toType(DataType.FLOAT32, false).muli(scale);
  }

  /**
   * Computes {@link Layer.Normalize}. The bounds are tensors, because DJL's {@code clip} would
   * upload them and read them back on each call.
   */
  public static NDArray normalizeAndClip(
      NDArray rows, NDArray mean, NDArray scale, NDArray min, NDArray max) {
    return rows.sub(mean).muli(scale).maximum(min).minimum(max);
  }

  /**
   * Returns an NCHW view of NHWC {@code images}. PyTorch detects the channels-last memory format,
   * for which its convolutions are faster.
   */
  public static NDArray toChannelsFirst(NDArray images) {
    return images.transpose(0, 3, 1, 2);
  }
}
