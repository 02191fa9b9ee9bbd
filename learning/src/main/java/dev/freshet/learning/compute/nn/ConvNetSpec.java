package dev.freshet.learning.compute.nn;

import dev.freshet.policy.layers.InputLayer;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.ImageShape;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The architecture of one image encoder: convolutions, a dense layer, layer normalization and tanh
 * (Yarats et al., "Image Augmentation Is All You Need", 2021). The memory layout is channels-last
 * throughout.
 *
 * @param orthogonalInit whether the initial weights are orthogonal and the initial biases are 0
 */
public record ConvNetSpec(
    String name,
    ImageShape image,
    List<InputLayer.Conv> convolutions,
    int outputs,
    boolean orthogonalInit)
    implements NetworkSpec {
  private static final int MAX_FEATURE_MAP_SIZE = 4 * Space.MAX_WIDTH;

  /**
   * Creates a specification in which each convolution is padded so that it divides the image's
   * height and width by about its stride.
   */
  public static ConvNetSpec withPadding(
      String name,
      ImageShape image,
      List<Integer> channels,
      List<Integer> kernels,
      List<Integer> strides,
      int outputs) {
    List<Integer> paddings =
        IntStream.range(0, kernels.size())
            .mapToObj(i -> Math.max(0, kernels.get(i) - strides.get(i) + 1) / 2)
            .toList();
    return withPadding(name, image, channels, kernels, strides, paddings, outputs);
  }

  /** Creates a specification with the given zero padding on each side of each convolution. */
  public static ConvNetSpec withPadding(
      String name,
      ImageShape image,
      List<Integer> channels,
      List<Integer> kernels,
      List<Integer> strides,
      List<Integer> paddings,
      int outputs) {
    List<InputLayer.Conv> layers = new ArrayList<>();
    int height = image.height();
    int width = image.width();
    for (int layerIndex = 0; layerIndex < channels.size(); layerIndex++) {
      InputLayer.Conv layer =
          new InputLayer.Conv(
              name + "." + TensorNames.CONV_LAYER + layerIndex,
              height,
              width,
              channels.get(layerIndex),
              kernels.get(layerIndex),
              strides.get(layerIndex),
              paddings.get(layerIndex));
      layers.add(layer);
      height = layer.outputHeight();
      width = layer.outputWidth();
      long featureMapSize = (long) height * width * layer.outputs();
      if (featureMapSize > MAX_FEATURE_MAP_SIZE) {
        throw new InputException(
            "convolution %d has %d output elements; expected at most %d; use fewer channels or larger strides"
                .formatted(layerIndex, featureMapSize, MAX_FEATURE_MAP_SIZE));
      }
    }
    return new ConvNetSpec(name, image, layers, outputs, false);
  }

  public ConvNetSpec withOrthogonalInit(boolean isOrthogonal) {
    return new ConvNetSpec(name, image, convolutions, outputs, isOrthogonal);
  }

  @Override
  public int inputs() {
    return image.elementCount();
  }

  /** Returns the size of the last feature map, which is the dense layer's input. */
  public int getFeatureMapSize() {
    if (convolutions.isEmpty()) {
      return inputs();
    }
    InputLayer.Conv last = convolutions.getLast();
    return last.outputHeight() * last.outputWidth() * last.outputs();
  }

  @Override
  public List<ParameterSpec> getParameterSpecs() {
    List<ParameterSpec> specs = new ArrayList<>();
    int channels = image.channelCount();

    for (InputLayer.Conv layer : convolutions) {
      specs.addAll(
          getAffineSpecs(layer.name(), layer.outputs(), layer.kernel(), layer.kernel(), channels));
      channels = layer.outputs();
    }
    specs.addAll(
        getAffineSpecs(name + "." + TensorNames.DENSE_LAYER, outputs, getFeatureMapSize()));
    specs.addAll(ParameterSpec.forLayerNorm(name + "." + TensorNames.NORM_LAYER, outputs));
    return specs;
  }

  private List<ParameterSpec> getAffineSpecs(String layerName, Integer... shape) {
    return orthogonalInit
        ? ParameterSpec.forOrthogonalLayer(layerName, ParameterSpec.HIDDEN_GAIN, shape)
        : ParameterSpec.forAffineLayer(layerName, shape);
  }

  @Override
  public List<Layer> toLayers() {
    List<Layer> layers = new ArrayList<>(convolutions);
    layers.add(new Layer.Dense(name + "." + TensorNames.DENSE_LAYER, outputs, false));
    layers.add(new InputLayer.LayerNorm(name + "." + TensorNames.NORM_LAYER));
    layers.add(new Layer.Tanh());
    return layers;
  }
}
