package dev.freshet.learning.algorithms;

import dev.freshet.learning.compute.Encoder;
import dev.freshet.learning.compute.Trainer;
import dev.freshet.learning.compute.nn.ConvNetSpec;
import dev.freshet.learning.compute.nn.LstmSpec;
import dev.freshet.learning.compute.nn.TensorNames;
import dev.freshet.learning.compute.torch.TorchScriptEncoder;
import dev.freshet.policy.format.Tensor;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.ImageShape;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.config.Section;
import dev.freshet.schemas.config.Setting;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;

/**
 * The configuration of the encoder, which maps observations to the input of the dense layers. Only
 * {@link #build} loads DJL.
 *
 * @param maxShift the maximum translation, in pixels, of the random shift augmentation
 * @param imageEncoders keyed by leaf index; empty if {@code module} is present
 * @param lstmSize the size of the final LSTM, or 0 for none
 */
public record EncoderConfig(
    List<Space.Leaf> leaves,
    boolean normalize,
    int maxShift,
    Map<Integer, ConvNetSpec> imageEncoders,
    Optional<TorchScriptConfig> module,
    int lstmSize) {
  public static final float NORMALIZED_CLIP = 10;

  /** Persisted in the tensor names of policy files. */
  private static final String PIXEL_SCALE_SUFFIX = ".pixels";

  private static final Setting<List<Integer>> CHANNELS = Setting.integer(1, 4096).list(16);
  private static final Setting<List<Integer>> PIXEL_SIZES = Setting.integer(1, 32).list(16);

  /**
   * For images at least this large, the first convolution defaults to non-overlapping patches,
   * which costs a quarter as much.
   */
  private static final int LARGE_IMAGE_SIDE = 48;

  /** A smaller image may be a board, whose meaning a shift by one cell changes. */
  private static final int MIN_CAMERA_SIDE = 64;

  /** Reads {@code network.memory}, for an algorithm that supports an LSTM. Returns 0 for none. */
  public static int readLstmSize(Section algorithm, Optional<Integer> defaultSize) {
    return algorithm
        .section("network")
        .get("memory", Setting.integer(1, 2048).orNone(), defaultSize)
        .orElse(0);
  }

  /** Reads {@code network.orthogonal_init}, which applies to image encoders and dense layers. */
  static boolean readOrthogonalInit(Section network) {
    return network.getWithPreviousDefault("orthogonal_init", Setting.FLAG, false, false);
  }

  static EncoderConfig read(Section algorithm, Space observation, int lstmSize) {
    List<Space.Leaf> leaves = observation.leaves(Column.OBSERVATION);
    Section network = algorithm.section("network");
    Optional<TorchScriptConfig> module =
        network.has("module")
            ? Optional.of(
                TorchScriptConfig.read(network.section("module"), getModuleInputShapes(leaves)))
            : Optional.empty();
    Map<Integer, ImageShape> images =
        findImages(leaves, module.isEmpty() && readFloatImages(network, leaves));
    int minImageSide = images.values().stream().mapToInt(ImageShape::minSideLength).min().orElse(0);
    return new EncoderConfig(
        leaves,
        algorithm.get("normalize_observations", Setting.FLAG, false),
        minImageSide == 0 ? 0 : readMaxShift(algorithm, minImageSide),
        minImageSide == 0 || module.isPresent()
            ? Map.of()
            : readImageEncoders(network, leaves, images, minImageSide >= LARGE_IMAGE_SIDE),
        module,
        lstmSize);
  }

  private static boolean readFloatImages(Section network, List<Space.Leaf> leaves) {
    if (leaves.stream().allMatch(leaf -> ImageShape.fromFloatSpace(leaf.space()).isEmpty())) {
      return false;
    }
    // A config that continues a stored run has this section, empty, even where that run has no
    // encoder.
    network.section("encoder");
    return network.getWithPreviousDefault("float_images", Setting.FLAG, true, false);
  }

  /** Returns the shapes of the image leaves, by leaf index. */
  private static Map<Integer, ImageShape> findImages(
      List<Space.Leaf> leaves, boolean includesFloats) {
    Map<Integer, ImageShape> images = new TreeMap<>();
    for (int i = 0; i < leaves.size(); i++) {
      int leafIndex = i;
      Space.Simple space = leaves.get(i).space();
      space
          .imageShape()
          .or(() -> includesFloats ? ImageShape.fromFloatSpace(space) : Optional.empty())
          .ifPresent(image -> images.put(leafIndex, image));
    }
    return images;
  }

  private static int readMaxShift(Section algorithm, int minImageSide) {
    int cameraShift = Math.min(4, minImageSide / 16);
    return algorithm.getWithPreviousDefault(
        "random_shift",
        Setting.integer(0, minImageSide - 1),
        minImageSide >= MIN_CAMERA_SIDE ? cameraShift : 0,
        cameraShift);
  }

  private static Map<Integer, ConvNetSpec> readImageEncoders(
      Section network,
      List<Space.Leaf> leaves,
      Map<Integer, ImageShape> images,
      boolean isLargeImage) {
    Section section = network.section("encoder");
    List<Integer> channels = section.get("channels", CHANNELS, List.of(32, 32, 32));
    List<Integer> kernels =
        section.get(
            "kernels", PIXEL_SIZES, createPerLayerValues(isLargeImage ? 4 : 3, 3, channels.size()));
    List<Integer> strides =
        section.get(
            "strides", PIXEL_SIZES, createPerLayerValues(isLargeImage ? 4 : 2, 2, channels.size()));
    int features = section.get("features", Setting.integer(2, 1 << 16), 64);
    if (kernels.size() != channels.size() || strides.size() != channels.size()) {
      throw network.error(
          "encoder",
          "has %d channels, %d kernels and %d strides; expected lists of equal length"
              .formatted(channels.size(), kernels.size(), strides.size()));
    }
    // Has no recorded default, because a checkpoint's encoder keys must equal the config's.
    Optional<List<Integer>> paddings = section.find("paddings", Setting.integer(0, 64).list(16));
    if (paddings.isPresent() && paddings.get().size() != channels.size()) {
      throw section.error(
          "paddings",
          "has %d items; expected %d, one for each convolution"
              .formatted(paddings.get().size(), channels.size()));
    }
    Map<Integer, ConvNetSpec> imageEncoders = new TreeMap<>();
    images.forEach((leafIndex, image) -> {
      String name = leaves.get(leafIndex).column().name();
      try {
        ConvNetSpec spec =
            paddings.isPresent()
                ? ConvNetSpec.withPadding(
                    name, image, channels, kernels, strides, paddings.get(), features)
                : ConvNetSpec.withPadding(name, image, channels, kernels, strides, features);
        imageEncoders.put(leafIndex, spec.withOrthogonalInit(readOrthogonalInit(network)));
      } catch (InputException e) {
        throw network.error("encoder", "is invalid for " + name + ": " + e.getMessage());
      }
    });
    return imageEncoders;
  }

  private static List<Integer> createPerLayerValues(int first, int others, int count) {
    return IntStream.range(0, count).mapToObj(i -> i == 0 ? first : others).toList();
  }

  /**
   * Returns the name of the normalizer of {@code leaf}. Images and discrete values are not
   * normalized.
   */
  public Optional<String> getNormalizerName(Space.Leaf leaf) {
    return normalize
            && leaf.space().imageShape().isEmpty()
            && findFloatImage(leaf).isEmpty()
            && !(leaf.space() instanceof Space.Discrete)
        ? Optional.of(
            leaf.column().name().replaceFirst(Column.OBSERVATION, TensorNames.NORMALIZER_LAYER))
        : Optional.empty();
  }

  /** Returns a message for the user if training images are augmented, otherwise empty. */
  public Optional<String> describeAugmentation() {
    return maxShift == 0
        ? Optional.empty()
        : Optional.of(
            "training images are shifted at random by up to "
                + maxShift
                + " pixels; set algorithm.random_shift to 0 if exact positions matter");
  }

  /** Returns the layout of {@code leaf} if it is a float image, whose values are not scaled. */
  public Optional<ImageShape> findFloatImage(Space.Leaf leaf) {
    return Optional.ofNullable(imageEncoders.get(leaves.indexOf(leaf)))
        .filter(any -> leaf.space() instanceof Space.Array)
        .map(ConvNetSpec::image);
  }

  /**
   * Returns the constant layer that precedes {@link InputLayer.Pixels} for a channels-first float
   * image. Pixels is the only layer with which released actors can transpose, and this cancels its
   * scale.
   */
  private Optional<Layer.Normalize> findPixelScaleLayer(Space.Leaf leaf) {
    return findFloatImage(leaf)
        .filter(image -> image.planes() > 1)
        .map(image ->
            new Layer.Normalize(leaf.column().name() + PIXEL_SCALE_SUFFIX, Float.MAX_VALUE));
  }

  /**
   * Adds the tensors of {@link #toLayers} that are neither trained nor estimated to {@code
   * tensors}.
   */
  public void exportConstantTensors(Map<String, Tensor> tensors) {
    for (Space.Leaf leaf : leaves) {
      findPixelScaleLayer(leaf)
          .ifPresent(layer -> {
            float[] scale = new float[leaf.column().getElementCount()];
            Arrays.fill(scale, 1 / InputLayer.Pixels.SCALE);
            tensors.put(layer.name() + ".mean", Tensor.ofVector(new float[scale.length]));
            tensors.put(layer.name() + ".scale", Tensor.ofVector(scale));
          });
    }
  }

  public int getFeatureCount() {
    return lstmSize > 0 ? lstmSize : getFeedforwardFeatureCount();
  }

  private Optional<LstmSpec> getLstmSpec() {
    return lstmSize > 0
        ? Optional.of(new LstmSpec(getFeedforwardFeatureCount(), lstmSize))
        : Optional.empty();
  }

  /** Returns the feature count before the LSTM. */
  private int getFeedforwardFeatureCount() {
    return module
        .map(TorchScriptConfig::features)
        .orElseGet(() ->
            IntStream.range(0, leaves.size())
                .map(i ->
                    imageEncoders.containsKey(i)
                        ? imageEncoders.get(i).outputs()
                        : leaves.get(i).space().outputs())
                .sum());
  }

  /** Returns an upper bound on the size of the encoder's published tensors. */
  public long getMaxBytes() {
    long floatCount =
        imageEncoders.values().stream().mapToLong(ConvNetSpec::getParameterCount).sum()
            + getLstmSpec().map(LstmSpec::getParameterCount).orElse(0L)
            + 2L
                * leaves.stream()
                    .filter(leaf -> leaf.space().imageShape().isEmpty())
                    .mapToInt(leaf -> leaf.column().getElementCount())
                    .sum();
    return floatCount * Float.BYTES + module.map(TorchScriptConfig::getPublishedBytes).orElse(0L);
  }

  /**
   * Returns the size limit of the feature cache. Augmented images do not recur, so they get none.
   */
  public long getCacheBytes() {
    return maxShift == 0
        ? module
            .filter(TorchScriptConfig::hasFrozenPart)
            .map(TorchScriptConfig::cacheBytes)
            .orElse(0L)
        : 0;
  }

  /** Returns the encoder's layers, with which a policy file begins. */
  public List<Layer> toLayers() {
    List<InputLayer.Branch> branches =
        IntStream.range(0, leaves.size()).mapToObj(this::createBranch).toList();
    List<Layer> layers =
        new ArrayList<>(
            branches.size() == 1
                ? branches.get(0).layers()
                : List.of(new InputLayer.Branches(branches)));
    module.map(this::createScriptLayer).ifPresent(layers::add);
    getLstmSpec().map(LstmSpec::toLayer).ifPresent(layers::add);
    return layers;
  }

  private InputLayer.Branch createBranch(int leafIndex) {
    Space.Leaf leaf = leaves.get(leafIndex);
    List<Layer> layers = new ArrayList<>();
    if (leaf.space() instanceof Space.Discrete discrete) {
      layers.add(new InputLayer.OneHot(discrete.count()));
    }
    getNormalizerName(leaf)
        .ifPresent(name -> layers.add(new Layer.Normalize(name, NORMALIZED_CLIP)));
    leaf.space().imageShape().ifPresent(image -> layers.add(new InputLayer.Pixels(image)));
    findPixelScaleLayer(leaf)
        .ifPresent(layer ->
            layers.addAll(
                List.of(layer, new InputLayer.Pixels(findFloatImage(leaf).orElseThrow()))));
    Optional.ofNullable(imageEncoders.get(leafIndex))
        .ifPresent(imageEncoder -> layers.addAll(imageEncoder.toLayers()));
    return new InputLayer.Branch(leaf.column().getElementCount(), layers);
  }

  private static List<List<Integer>> getModuleInputShapes(List<Space.Leaf> leaves) {
    return leaves.stream()
        .map(leaf ->
            leaf.space()
                .imageShape()
                .map(image -> List.of(image.height(), image.width(), image.channelCount()))
                .orElse(List.of(leaf.space().outputs())))
        .toList();
  }

  private InputLayer.Script createScriptLayer(TorchScriptConfig settings) {
    return new InputLayer.Script(
        settings.file().sha256(), getModuleInputShapes(leaves), settings.features());
  }

  /**
   * Builds the encoder.
   *
   * @param trainer the trainer that owns the parameters
   * @param name the prefix of the parameters' names in checkpoints
   */
  public Encoder build(Trainer trainer, String name) {
    Encoder feedforward =
        module
            .map(settings ->
                trainer.createTorchScriptEncoder(
                    name,
                    settings.file(),
                    createScriptLayer(settings),
                    new TorchScriptEncoder.Options(
                        settings.frozen(),
                        getCacheBytes(),
                        leaves.stream().anyMatch(leaf -> getNormalizerName(leaf).isPresent()))))
            .orElseGet(() -> trainer.createEncoder(name, imageEncoders));
    return getLstmSpec()
        .map(lstm -> trainer.createRecurrentEncoder(name, feedforward, lstm))
        .orElse(feedforward);
  }
}
