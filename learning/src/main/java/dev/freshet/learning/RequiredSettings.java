package dev.freshet.learning;

import static java.util.stream.Collectors.joining;

import dev.freshet.learning.algorithms.Algorithm;
import dev.freshet.learning.algorithms.CommonSettings;
import dev.freshet.learning.algorithms.EncoderConfig;
import dev.freshet.learning.algorithms.supervised.BcSettings;
import dev.freshet.learning.compute.nn.Activation;
import dev.freshet.learning.compute.nn.TensorNames;
import dev.freshet.policy.action.FactoredSelector;
import dev.freshet.policy.action.MixtureSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.policy.layers.Layer;
import dev.freshet.policy.layers.Lstm;
import dev.freshet.schemas.InputException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** Derives the settings with which a learner has the network of a policy file. */
record RequiredSettings(PolicyFile file) {
  private static final String NETWORK = "algorithm.network.";
  private static final String NO_MATCH = "no config matches the policy file, because ";

  /**
   * Throws {@link InputException} unless {@code common} builds the file's network. The message
   * lists every setting that must change, or says why no setting would match.
   */
  void checkConfig(CommonSettings common) {
    List<Layer> encoder =
        file.description().layers().stream()
            .takeWhile(layer -> !InitialPolicy.isHeadLayer(layer))
            .toList();
    List<Layer> configEncoder = common.encoding().toLayers();
    checkTrainable(encoder);
    List<Layer.Dense> headLayers = InitialPolicy.getHeadLayers(file);
    List<Layer.Dense> hiddenLayers = headLayers.subList(0, headLayers.size() - 1);
    Map<String, Object> required =
        describeNetwork(
            hiddenLayers.stream().map(Layer.Dense::outputs).toList(),
            hiddenLayers.isEmpty() ? common.activation() : getActivation(hiddenLayers),
            encoder);
    Map<String, Object> actual =
        describeNetwork(common.hidden(), common.activation(), configEncoder);
    List<String> keys =
        required.keySet().stream()
            .filter(key -> actual.containsKey(key) && !actual.get(key).equals(required.get(key)))
            .toList();
    if (!keys.isEmpty()) {
      throw new InputException(
          "the policy file requires %s, but the config has %s"
              .formatted(formatSettings(required, keys), formatSettings(actual, keys)));
    }
    if (!encoder.equals(configEncoder)) {
      throw new InputException(
          "the policy file has the encoder layers %s, but the config has %s; check algorithm.network.module and algorithm.network.float_images"
              .formatted(encoder, configEncoder));
    }
  }

  /**
   * Throws {@link InputException} if the file or {@code algorithm} has a mixture head and the other
   * does not have the same one. No single component is the policy.
   */
  void checkMixture(Algorithm algorithm) {
    Optional<MixtureSelector> actual =
        algorithm instanceof BcSettings bc ? bc.mixture() : Optional.empty();
    if (file.description().rule() instanceof MixtureSelector required) {
      if (!actual.equals(Optional.of(required))) {
        throw new InputException(
            "the policy file has a mixture head, which requires algorithm.name=bc, algorithm.mixture_components=%d and algorithm.action_chunk=%d; to start another algorithm, clone with algorithm.mixture_components=none"
                .formatted(required.components(), required.steps()));
      }
    } else if (actual.isPresent()) {
      throw new InputException(
          "the policy file requires algorithm.mixture_components=none, but the config has algorithm.mixture_components="
              + actual.get().components());
    }
  }

  /** Rejects the networks that an imported policy may have, but that no learner builds. */
  private void checkTrainable(List<Layer> encoder) {
    if (file.description().rule() instanceof FactoredSelector selector
        && selector.continuous() == FactoredSelector.Continuous.CLIPPED_GAUSSIAN) {
      throw new InputException(
          NO_MATCH
              + "it clips Gaussian actions to their bounds, whereas the learner applies tanh;"
              + " record its episodes, and train bc on them instead");
    }
    if (InitialPolicy.getHeadLayers(file).isEmpty()) {
      throw new InputException(NO_MATCH + "it has no dense output layer");
    }
    if (!findLayers(encoder, InputLayer.Pixels.class).isEmpty()
        && findLayers(encoder, InputLayer.LayerNorm.class).isEmpty()
        && file.findScriptLayer().isEmpty()) {
      throw new InputException(
          NO_MATCH
              + "its image encoder does not end with layer normalization and tanh, as algorithm.network.encoder does;"
              + " record its episodes, and train bc on them instead");
    }
    for (Layer.Normalize normalizer : findNormalizers(encoder)) {
      if (normalizer.clip() != EncoderConfig.NORMALIZED_CLIP) {
        throw new InputException(
            NO_MATCH
                + "%s clips at %s; expected %s"
                    .formatted(
                        normalizer.name(), normalizer.clip(), EncoderConfig.NORMALIZED_CLIP));
      }
    }
  }

  private Activation getActivation(List<Layer.Dense> hiddenLayers) {
    List<Layer> layers = file.description().layers();
    boolean isRelu = hiddenLayers.getFirst().relu();
    for (Layer.Dense layer : hiddenLayers) {
      boolean hasTanh = layers.get(layers.indexOf(layer) + 1) instanceof Layer.Tanh;
      if (layer.relu() != isRelu || hasTanh == isRelu) {
        throw new InputException(
            NO_MATCH
                + "layer %s has another activation; expected ReLU in every hidden layer, or tanh in every one"
                    .formatted(layer.name()));
      }
    }
    return isRelu ? Activation.RELU : Activation.TANH;
  }

  /** Returns the value of each config key that determines such a network. */
  private static Map<String, Object> describeNetwork(
      List<Integer> hidden, Activation activation, List<Layer> encoder) {
    Map<String, Object> settings = new LinkedHashMap<>();
    settings.put(NETWORK + "hidden", hidden);
    settings.put(NETWORK + "activation", activation.getConfigName());
    settings.put("algorithm.normalize_observations", !findNormalizers(encoder).isEmpty());
    List<Lstm> lstms = findLayers(encoder, Lstm.class);
    settings.put(NETWORK + "memory", lstms.isEmpty() ? "none" : lstms.getFirst().size());
    List<Layer.Dense> imageOutputs = findLayers(encoder, Layer.Dense.class);
    if (!imageOutputs.isEmpty()) {
      // Every image has the same settings, so the first image's convolutions describe them all.
      List<InputLayer.Conv> all = findLayers(encoder, InputLayer.Conv.class);
      List<InputLayer.Conv> first = all.subList(0, all.size() / imageOutputs.size());
      String prefix = NETWORK + "encoder.";
      settings.put(prefix + "channels", first.stream().map(InputLayer.Conv::outputs).toList());
      settings.put(prefix + "kernels", first.stream().map(InputLayer.Conv::kernel).toList());
      settings.put(prefix + "strides", first.stream().map(InputLayer.Conv::stride).toList());
      settings.put(prefix + "paddings", first.stream().map(InputLayer.Conv::padding).toList());
      settings.put(prefix + "features", imageOutputs.getFirst().outputs());
    }
    return settings;
  }

  private static String formatSettings(Map<String, Object> settings, List<String> keys) {
    return keys.stream().map(key -> key + "=" + settings.get(key)).collect(joining(" and "));
  }

  private static List<Layer.Normalize> findNormalizers(List<Layer> encoder) {
    return findLayers(encoder, Layer.Normalize.class).stream()
        .filter(layer -> layer.name().startsWith(TensorNames.NORMALIZER_LAYER))
        .toList();
  }

  /** Returns the layers of {@code type}, including those in branches. */
  private static <T extends Layer> List<T> findLayers(List<Layer> layers, Class<T> type) {
    return layers.stream()
        .flatMap(layer ->
            layer instanceof InputLayer.Branches branches
                ? branches.branches().stream().flatMap(branch -> branch.layers().stream())
                : Stream.of(layer))
        .filter(type::isInstance)
        .map(type::cast)
        .toList();
  }
}
