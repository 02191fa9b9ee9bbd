package dev.freshet.learning.compute.torch;

import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.format.Safetensors;
import dev.freshet.policy.format.Tensor;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.util.RandomStreams;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.random.RandomGenerator;

/**
 * A built-in module: a pretrained backbone that all images share, and a dense head for each image.
 * Other inputs pass through. A checkpoint names its module by digest, so the module that {@link
 * #generate} returns for given weights must not change.
 *
 * @param name one of {@link #NAMES}
 * @param inputShapes each input's size, or an image's height, width and channels
 * @param imageFeatures the output size of each head
 * @param gridSize the maximum height and width of the pooled feature map that a head reads
 */
public record ResNetEncoder(
    String name, List<List<Integer>> inputShapes, int imageFeatures, int gridSize) {
  public static final List<String> NAMES = List.of("resnet10", "resnet18");

  /** The constants are ImageNet's channel means and standard deviations. */
  @SuppressWarnings("InlineFormatString")
  private static final String METHODS =
      """
      def extract_features(self: __torch__.Encoder, images: Tensor) -> Tensor:
        mean = torch.reshape(torch.to(torch.tensor([0.485, 0.456, 0.406]), images), [3, 1, 1])
        std = torch.reshape(torch.to(torch.tensor([0.229, 0.224, 0.225]), images), [3, 1, 1])
        x = torch.mul(torch.sub(images, mean), torch.reciprocal(std))
      %1$s  return x
      def encode_images(self: __torch__.Encoder%2$s) -> Tensor:
        return torch.cat([%3$s], 1)
      def forward_encoded(self: __torch__.Encoder, encoded: Tensor%4$s) -> Tensor:
        return torch.cat([%5$s], 1)
      def forward(self: __torch__.Encoder%6$s) -> Tensor:
        return self.forward_encoded(self.encode_images(%7$s), %8$s)
      """;

  public boolean hasImages() {
    return inputShapes.stream().anyMatch(TorchScriptModule::isImage);
  }

  public int getOutputSize() {
    return inputShapes.stream()
        .mapToInt(shape -> TorchScriptModule.isImage(shape) ? imageFeatures : shape.getFirst())
        .sum();
  }

  /**
   * Generates the module.
   *
   * @throws InputException unless {@code weightsFile} holds the backbone's tensors
   */
  public TorchScriptSource generate(Path weightsFile) {
    ResNetBackbone backbone = readBackbone(weightsFile);
    SequencedMap<String, SequencedMap<String, Tensor>> submodules = new LinkedHashMap<>();
    submodules.put("backbone", backbone.parameters);
    List<String> inputs = new ArrayList<>();
    List<String> images = new ArrayList<>();
    List<String> vectors = new ArrayList<>();
    List<String> featureMaps = new ArrayList<>();
    List<String> outputs = new ArrayList<>();
    RandomGenerator random = RandomStreams.createGenerator(0, "resnet_head", 0);
    int offset = 0;
    for (List<Integer> shape : inputShapes) {
      String input = "input" + inputs.size();
      inputs.add(input);
      if (!TorchScriptModule.isImage(shape)) {
        vectors.add(input);
        outputs.add(input);
        continue;
      }
      int frameChannels = shape.get(2) % 3 == 0 ? 3 : 1;
      int rows = getPooledSide(shape.get(0));
      int columns = getPooledSide(shape.get(1));
      int size =
          checkHeadSize(
              offset,
              (long) shape.get(2)
                  / frameChannels
                  * rows
                  * columns
                  * ResNetBackbone.OUTPUT_CHANNELS);
      String head = "head" + images.size();
      images.add(input);
      submodules.put(head, createHead(size, random));
      // Normalization broadcasts a grayscale frame to three channels.
      featureMaps.add(
          "torch.reshape(torch.adaptive_avg_pool2d(self.extract_features(torch.reshape(%s, [-1, %s, %s, %s])), [%s, %s]), [-1, %s])"
              .formatted(input, frameChannels, shape.get(0), shape.get(1), rows, columns, size));
      outputs.add(
          "torch.tanh(torch.layer_norm(torch.linear(torch.narrow(encoded, 1, %2$s, %3$s), self.%1$s.weight, self.%1$s.bias), [%4$s], self.%1$s.norm_weight, self.%1$s.norm_bias))"
              .formatted(head, offset, size, imageFeatures));
      offset += size;
    }
    return new TorchScriptSource(
        submodules,
        METHODS.formatted(
            backbone.statements.toString().indent(2),
            formatParameters(images),
            String.join(", ", featureMaps),
            formatParameters(vectors),
            String.join(", ", outputs),
            formatParameters(inputs),
            String.join(", ", images),
            String.join(", ", vectors)));
  }

  private ResNetBackbone readBackbone(Path file) {
    byte[] bytes = TorchScriptFile.readBytes(file);
    boolean isResNet10 = name.equals("resnet10");
    try {
      Map<String, Tensor> weights = Safetensors.decodeFloatTensors(bytes);
      // A deeper network's file has all of ResNet-18's tensors too.
      if (weights.containsKey("layer1.2.conv1.weight")) {
        throw new InputException("it has more than two blocks in a stage");
      }
      return isResNet10
          ? ResNetBackbone.readResNet10(weights)
          : ResNetBackbone.readResNet18(weights);
    } catch (IOException | InputException e) {
      throw new InputException(
          "%s does not hold the weights of %s: %s; expected a safetensors file of float32 tensors with the names that %s"
              .formatted(
                  file,
                  name,
                  e.getMessage(),
                  isResNet10 ? "LeRobot's ResNet-10 has" : "torchvision and timm use"),
          e);
    }
  }

  private int getPooledSide(int pixelCount) {
    return Math.min(gridSize, Math.ceilDiv(pixelCount, ResNetBackbone.OUTPUT_STRIDE));
  }

  private int checkHeadSize(int earlierInputCount, long inputCount) {
    if ((earlierInputCount + inputCount) * imageFeatures * Float.BYTES > PolicyFile.MAX_BYTES) {
      throw new InputException(
          "the heads of %s exceed %d MiB with features=%d and grid=%d; reduce either under algorithm.network.module"
              .formatted(name, PolicyFile.MAX_BYTES >> 20, imageFeatures, gridSize));
    }
    return (int) inputCount;
  }

  private SequencedMap<String, Tensor> createHead(int inputCount, RandomGenerator random) {
    float[] weight = new float[imageFeatures * inputCount];
    float bound = (float) (1 / Math.sqrt(inputCount));
    for (int i = 0; i < weight.length; i++) {
      weight[i] = (2 * random.nextFloat() - 1) * bound;
    }
    float[] ones = new float[imageFeatures];
    Arrays.fill(ones, 1);
    SequencedMap<String, Tensor> head = new LinkedHashMap<>();
    head.put("weight", new Tensor(List.of(imageFeatures, inputCount), weight));
    head.put("bias", Tensor.ofVector(new float[imageFeatures]));
    head.put("norm_weight", Tensor.ofVector(ones));
    head.put("norm_bias", Tensor.ofVector(new float[imageFeatures]));
    return head;
  }

  private static String formatParameters(List<String> names) {
    return String.join("", names.stream().map(name -> ", " + name + ": Tensor").toList());
  }
}
