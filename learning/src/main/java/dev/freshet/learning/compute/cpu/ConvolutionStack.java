package dev.freshet.learning.compute.cpu;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.types.Shape;
import dev.freshet.learning.compute.Network.GradientScope;
import dev.freshet.learning.compute.gemm.Block;
import dev.freshet.learning.compute.nn.ConvNetSpec;
import dev.freshet.policy.layers.InputLayer;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Consecutive convolutions with ReLU, as matrix products over patches. Each image passes through
 * all layers while it is in the cache. Images and all feature maps but the last stay in native
 * tensors.
 */
final class ConvolutionStack {
  /** Fixed, so that the order in which gradients are summed does not depend on the thread count. */
  private static final int MAX_TASK_COUNT = 16;

  private final Workspace workspace;
  private final List<Convolution> layers = new ArrayList<>();
  private final long costPerImage;

  private record Convolution(
      PatchLayout patches, LinearMap filters, ParameterSlice weight, ParameterSlice bias) {
    Block allocatePatches(ArrayPool scratch) {
      return new Block(
          scratch.allocate(patches.patchCount, patches.patchSize),
          patches.patchCount,
          patches.patchSize);
    }

    /** Views {@code featureMap} with one row for each pixel. */
    Block toPixelRows(float[] featureMap) {
      return new Block(featureMap, patches.patchCount, filters.outputCount);
    }

    int getOutputSize() {
      return patches.patchCount * filters.outputCount;
    }
  }

  /** The gradient of one layer's parameters, summed over the images of one task. */
  private record PartialGradient(Block weight, Block bias) {
    void add(PartialGradient other) {
      Elementwise.add(weight.data(), other.weight.data(), weight.data(), 0, weight.getEnd());
      Elementwise.add(bias.data(), other.bias.data(), bias.data(), 0, bias.getEnd());
    }
  }

  /** Takes the weight and the bias of each convolution from {@code slices}. */
  ConvolutionStack(Workspace workspace, ConvNetSpec spec, Iterator<ParameterSlice> slices) {
    this.workspace = workspace;
    int channelCount = spec.image().channelCount();
    for (InputLayer.Conv layer : spec.convolutions()) {
      PatchLayout patches = new PatchLayout(layer, channelCount);
      ParameterSlice weight = slices.next();
      LinearMap filters = new LinearMap(workspace, weight, 0, layer.outputs(), patches.patchSize);
      layers.add(new Convolution(patches, filters, weight, slices.next()));
      channelCount = layer.outputs();
    }
    costPerImage =
        layers.stream()
            .mapToLong(
                layer -> (long) layer.patches().patchCount * layer.filters().getWeightCount())
            .sum();
  }

  /** Returns the last feature map of each row of {@code images}. */
  HeapMatrix forward(NDArray images, GradientScope scope) {
    if (layers.isEmpty()) {
      return workspace.toMatrix(images, scope.includesInput);
    }
    int imageCount = (int) images.getShape().get(0);
    boolean hasInputGradient = scope.includesInput;
    boolean hasBackward = hasInputGradient || scope.includesParameters;
    List<NativeRows> inputs = new ArrayList<>(List.of(new NativeRows(images)));
    List<float[]> biases = new ArrayList<>();
    for (int i = 0; i < layers.size(); i++) {
      Convolution layer = layers.get(i);
      layer.filters().loadWeights(i == 0 ? hasInputGradient : hasBackward);
      biases.add(layer.bias().readValues(workspace.arrays));
      if (i > 0 && hasBackward) {
        inputs.add(
            new NativeRows(
                workspace.manager.create(new Shape(imageCount, layer.patches().imageSize))));
      }
    }
    HeapMatrix output = workspace.allocateMatrix(imageCount, layers.getLast().getOutputSize());
    workspace.workers.forEachRange(
        imageCount,
        1,
        imageCount * costPerImage,
        (image, end, scratch) ->
            System.arraycopy(
                forwardImage(image, inputs, biases, scratch),
                0,
                output.data,
                image * output.getColumnCount(),
                output.getColumnCount()));
    if (hasBackward) {
      output.addBackwardHook(gradient -> {
        if (hasInputGradient) {
          NDArray imageGradients = workspace.manager.create(images.getShape());
          backward(
              inputs, output, gradient, scope.includesParameters, new NativeRows(imageGradients));
          Workspace.backpropagate(images, imageGradients);
        } else {
          backward(inputs, output, gradient, scope.includesParameters, null);
        }
      });
    }
    return output;
  }

  /**
   * Reads the image from the first of {@code inputs}, and saves later layers' inputs in the others.
   */
  private float[] forwardImage(
      int image, List<NativeRows> inputs, List<float[]> biases, ArrayPool scratch) {
    float[] featureMap = inputs.getFirst().readRow(image, scratch);
    for (int i = 0; i < layers.size(); i++) {
      Convolution layer = layers.get(i);

      if (i > 0 && i < inputs.size()) {
        inputs.get(i).writeRow(image, featureMap);
      }
      Block patches = layer.allocatePatches(scratch);
      layer.patches().extractPatches(featureMap, patches.data());
      featureMap = scratch.allocate(1, layer.getOutputSize());
      layer
          .filters()
          .weights
          .addForward(patches, layer.toPixelRows(featureMap).fillRows(biases.get(i)));
      Elementwise.applyRelu(featureMap, 0, layer.getOutputSize());
    }
    return featureMap;
  }

  /** Writes the gradient of the images to {@code imageGradients}, unless that is null. */
  private void backward(
      List<NativeRows> inputs,
      HeapMatrix output,
      HeapMatrix outputGradient,
      boolean isTrained,
      @Nullable NativeRows imageGradients) {
    int imageCount = output.getRowCount();
    int imagesPerTask = Math.ceilDiv(imageCount, MAX_TASK_COUNT);
    List<List<PartialGradient>> sumsByTask = new ArrayList<>();
    for (int from = 0; from < imageCount; from += imagesPerTask) {
      sumsByTask.add(layers.stream().map(layer -> allocateGradient(layer.filters())).toList());
    }
    workspace.workers.forEachRange(
        imageCount,
        imagesPerTask,
        2L * imageCount * costPerImage,
        (from, to, scratch) -> {
          for (int image = from; image < to; image++) {
            float[] featureMap = copyRow(output, image, scratch);
            float[] gradient = copyRow(outputGradient, image, scratch);
            for (int i = layers.size() - 1; i >= 0; i--) {
              Convolution layer = layers.get(i);
              Elementwise.backpropagateRelu(gradient, featureMap, 0, layer.getOutputSize());
              featureMap = inputs.get(i).readRow(image, scratch);
              gradient =
                  backwardLayer(
                      layer,
                      featureMap,
                      gradient,
                      sumsByTask.get(from / imagesPerTask).get(i),
                      i > 0 || imageGradients != null,
                      scratch);
            }
            if (imageGradients != null) {
              imageGradients.writeRow(image, gradient);
            }
            scratch.releaseTo(0);
          }
        });
    for (int i = 0; isTrained && i < layers.size(); i++) {
      PartialGradient total = sumsByTask.getFirst().get(i);
      for (List<PartialGradient> sums : sumsByTask.subList(1, sumsByTask.size())) {
        total.add(sums.get(i));
      }
      layers.get(i).weight().addGradient(total.weight().data());
      layers.get(i).bias().addGradient(total.bias().data());
    }
  }

  /**
   * Adds to {@code sums}, and returns the gradient of {@code input} if {@code hasInputGradient}.
   */
  private float[] backwardLayer(
      Convolution layer,
      float[] input,
      float[] outputGradient,
      PartialGradient sums,
      boolean hasInputGradient,
      ArrayPool scratch) {
    Block pixelGradients = layer.toPixelRows(outputGradient);
    Block patches = layer.allocatePatches(scratch);
    layer.patches().extractPatches(input, patches.data());
    workspace.gemm.addWeightGradient(pixelGradients, patches, sums.weight());
    float[] biasSum = sums.bias().data();
    Elementwise.add(
        biasSum,
        Elementwise.sumRows(pixelGradients, scratch),
        biasSum,
        0,
        layer.filters().outputCount);
    float[] inputGradient = scratch.allocate(1, layer.patches().imageSize);
    if (hasInputGradient) {
      layer.filters().weights.addBackward(pixelGradients, patches.clear());
      layer.patches().sumPatches(patches.data(), inputGradient);
    }
    return inputGradient;
  }

  private PartialGradient allocateGradient(LinearMap filters) {
    return new PartialGradient(
        workspace.allocateMatrix(filters.outputCount, filters.inputCount).toBlock().clear(),
        workspace.allocateMatrix(1, filters.outputCount).toBlock().clear());
  }

  private static float[] copyRow(HeapMatrix matrix, int row, ArrayPool scratch) {
    int width = matrix.getColumnCount();
    float[] copy = scratch.allocate(1, width);
    System.arraycopy(matrix.data, row * width, copy, 0, width);
    return copy;
  }
}
