package dev.freshet.learning.compute.torch;

import dev.freshet.policy.format.Tensor;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;

/**
 * Converts the pretrained weights of a ResNet (He et al., 2016) to parameters and TorchScript
 * statements. The statements replace {@code x}, a batch of normalized RGB images, with its last
 * feature map.
 */
final class ResNetBackbone {
  static final int OUTPUT_CHANNELS = 512;
  static final int OUTPUT_STRIDE = 32;

  private static final int STEM_CHANNELS = 64;
  private static final int STAGE_COUNT = 4;
  private static final double BATCH_NORM_EPSILON = 1e-5;

  /** Pads {@code x} for a window of 3 with stride 2, as JAX's "SAME" does. */
  private static final String SAME_PADDED_INPUT =
      "torch.constant_pad_nd(x, [torch.remainder(torch.size(x, 3), 2), 1, torch.remainder(torch.size(x, 2), 2), 1], 0.)";

  final SequencedMap<String, Tensor> parameters = new LinkedHashMap<>();
  final StringBuilder statements = new StringBuilder();
  private final Map<String, Tensor> weights;

  /** A convolution without bias. {@code input} is an expression that may already be padded. */
  private record Convolution(
      String name, String input, int inputs, int outputs, int kernel, int stride, int padding) {
    List<Integer> getShape() {
      return List.of(outputs, inputs, kernel, kernel);
    }
  }

  private ResNetBackbone(Map<String, Tensor> weights) {
    this.weights = weights;
  }

  /** Reads torchvision's and timm's layout, which has batch normalization. */
  static ResNetBackbone readResNet18(Map<String, Tensor> weights) {
    ResNetBackbone net = new ResNetBackbone(weights);
    net.assignRelu(
        "x", net.addBatchNormed(new Convolution("conv1", "x", 3, STEM_CHANNELS, 7, 2, 3), "bn1"));
    net.assign("x", "torch.max_pool2d(x, [3, 3], [2, 2], [1, 1])");
    for (int block = 0; block < 2 * STAGE_COUNT; block++) {
      String prefix = "layer" + (block / 2 + 1) + "." + block % 2 + ".";
      int outputs = STEM_CHANNELS << (block / 2);
      int stride = block > 0 && block % 2 == 0 ? 2 : 1;
      int inputs = outputs / stride;
      net.addBlock(
          net.addBatchNormed(
              new Convolution(prefix + "conv1", "x", inputs, outputs, 3, stride, 1),
              prefix + "bn1"),
          net.addBatchNormed(
              new Convolution(prefix + "conv2", "y", outputs, outputs, 3, 1, 1), prefix + "bn2"),
          stride == 1
              ? "x"
              : net.addBatchNormed(
                  new Convolution(prefix + "downsample.0", "x", inputs, outputs, 1, 2, 0),
                  prefix + "downsample.1"));
    }
    return net;
  }

  /**
   * Reads LeRobot's conversion of HIL-SERL's network, which has group normalization and was trained
   * with JAX's padding.
   */
  static ResNetBackbone readResNet10(Map<String, Tensor> weights) {
    ResNetBackbone net = new ResNetBackbone(weights);
    net.assignRelu(
        "x",
        net.addGroupNormed(
            new Convolution("embedder.0", "x", 3, STEM_CHANNELS, 7, 2, 3), "embedder.1"));
    // After a ReLU, padding with zeros does not change a maximum.
    net.assign("x", "torch.max_pool2d(" + SAME_PADDED_INPUT + ", [3, 3], [2, 2])");
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
      String prefix = "encoder.stages." + stage + ".";
      int outputs = STEM_CHANNELS << stage;
      net.addBlock(
          net.addGroupNormed(
              stage == 0
                  ? new Convolution(prefix + "conv1", "x", outputs, outputs, 3, 1, 1)
                  : new Convolution(
                      prefix + "conv1", SAME_PADDED_INPUT, outputs / 2, outputs, 3, 2, 0),
              prefix + "norm1"),
          net.addGroupNormed(
              new Convolution(prefix + "conv2", "y", outputs, outputs, 3, 1, 1), prefix + "norm2"),
          stage == 0
              ? "x"
              : net.addGroupNormed(
                  new Convolution(prefix + "shortcut.0", "x", outputs / 2, outputs, 1, 2, 0),
                  prefix + "shortcut.1"));
    }
    return net;
  }

  /** Adds a residual block. {@code second} reads the activation of {@code first} from y. */
  private void addBlock(String first, String second, String shortcut) {
    assignRelu("y", first);
    assignRelu("x", "torch.add(" + second + ", " + shortcut + ")");
  }

  private void assignRelu(String variable, String expression) {
    assign(variable, "torch.relu_(" + expression + ")");
  }

  private void assign(String variable, String expression) {
    statements.append(variable).append(" = ").append(expression).append('\n');
  }

  /** Folds the normalization's fixed statistics into the kernel, and returns the expression. */
  private String addBatchNormed(Convolution convolution, String norm) {
    float[] kernel = readKernel(convolution).clone();
    int outputs = convolution.outputs();
    float[] gain = readVector(norm + ".weight", outputs);
    float[] bias = readVector(norm + ".bias", outputs).clone();
    float[] mean = readVector(norm + ".running_mean", outputs);
    float[] variance = readVector(norm + ".running_var", outputs);
    int filterSize = kernel.length / outputs;
    for (int channel = 0; channel < outputs; channel++) {
      float scale = (float) (gain[channel] / Math.sqrt(variance[channel] + BATCH_NORM_EPSILON));
      bias[channel] -= mean[channel] * scale;
      for (int i = channel * filterSize; i < (channel + 1) * filterSize; i++) {
        kernel[i] *= scale;
      }
    }
    return addConvolution(
        convolution, kernel, addParameter(convolution.name() + ".bias", Tensor.ofVector(bias)));
  }

  private String addGroupNormed(Convolution convolution, String norm) {
    return "torch.group_norm(%s, 4, %s, %s)"
        .formatted(
            addConvolution(convolution, readKernel(convolution), "None"),
            copyVector(norm + ".weight", convolution.outputs()),
            copyVector(norm + ".bias", convolution.outputs()));
  }

  private String addConvolution(Convolution convolution, float[] kernel, String bias) {
    return "torch.conv2d(%1$s, %2$s, %3$s, [%4$s, %4$s], [%5$s, %5$s])"
        .formatted(
            convolution.input(),
            addParameter(
                convolution.name() + ".weight", new Tensor(convolution.getShape(), kernel)),
            bias,
            convolution.stride(),
            convolution.padding());
  }

  private float[] readKernel(Convolution convolution) {
    // Later revisions of the ResNet-10 file wrap each convolution in a module that pads its input.
    String wrappedName = convolution.name() + ".conv.weight";
    return Tensor.requireValues(
        weights,
        weights.containsKey(wrappedName) ? wrappedName : convolution.name() + ".weight",
        convolution.getShape());
  }

  private float[] readVector(String name, int size) {
    return Tensor.requireValues(weights, name, List.of(size));
  }

  private String copyVector(String name, int size) {
    return addParameter(name, Tensor.ofVector(readVector(name, size)));
  }

  /** Returns the expression that reads the new parameter. */
  private String addParameter(String name, Tensor tensor) {
    String attribute = name.replace('.', '_');
    parameters.put(attribute, tensor);
    return "self.backbone." + attribute;
  }
}
