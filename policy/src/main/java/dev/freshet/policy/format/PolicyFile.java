package dev.freshet.policy.format;

import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.action.RankingSelector;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.policy.layers.Layer;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/**
 * A serializable policy, as published to the weights topic and saved to disk. It contains no
 * timestamp or run id, so identical training produces identical bytes.
 *
 * @param envSpaces the JSON description of a Gymnasium environment's own spaces
 * @param canary the candidate of a canary rollout; the other components are the stable version
 */
public record PolicyFile(
    Description description,
    Map<String, Tensor> tensors,
    Optional<String> envSpaces,
    Optional<Canary> canary) {
  /** The maximum file size, for which the weights topic is configured. */
  public static final int MAX_BYTES = 80 << 20;

  /** The maximum size of a file on disk, which also holds the frozen parameters of a module. */
  public static final int MAX_STORED_BYTES = 600 << 20;

  /** This key, its values and the keys below are persisted in the safetensors metadata. */
  private static final String FORMAT_KEY = "freshet.format";

  private static final String FORMAT = "1";

  /** The format of a file that is not self-contained, which the first release cannot run. */
  private static final String PARTIAL_FORMAT = "2";

  private static final String DESCRIPTION_KEY = "freshet.policy";
  private static final String ENV_SPACES_KEY = "freshet.env_spaces";
  private static final String CANARY_KEY = "freshet.canary";

  /** The prefix of the candidate's metadata keys and tensor names, which older readers ignore. */
  private static final String CANDIDATE_PREFIX = "freshet.candidate/";

  /**
   * The persisted JSON header: {@code layers} run in order on the flat observation, and {@code
   * rule} converts their output to an action.
   */
  public record Description(long version, Spaces spaces, List<Layer> layers, ActionSelector rule) {}

  /** The persisted JSON value of {@link #CANARY_KEY}. */
  @SuppressWarnings("UnusedVariable") // Jackson reads every component.
  private record CanaryHeader(int trialId, double traffic) {}

  public PolicyFile {
    tensors.forEach((name, tensor) -> {
      for (float value : tensor.values()) {
        if (!Float.isFinite(value)) {
          throw new InputException("tensor " + InputException.quote(name) + " holds " + value);
        }
      }
    });
  }

  public PolicyFile(Description description, Map<String, Tensor> tensors) {
    this(description, tensors, Optional.empty());
  }

  public PolicyFile(
      Description description, Map<String, Tensor> tensors, Optional<String> envSpaces) {
    this(description, tensors, envSpaces, Optional.empty());
  }

  /** Returns this version as the stable version, with {@code newCanary}. */
  public PolicyFile withCanary(Canary newCanary) {
    return new PolicyFile(description, tensors, envSpaces, Optional.of(newCanary));
  }

  /** Returns only the stable version. */
  public PolicyFile withoutCanary() {
    return canary.isEmpty() ? this : new PolicyFile(description, tensors, envSpaces);
  }

  /**
   * Returns the candidate of {@link #canary}, which must be present.
   *
   * @throws InputException if the candidate cannot replace the stable version within an episode
   */
  public PolicyFile requireCandidate() {
    PolicyFile candidate = canary.orElseThrow().candidate();
    if (!hasSameArchitecture(candidate)) {
      throw new InputException(
          "candidate version "
              + candidate.description.version()
              + " has different spaces, layers or tensors; expected those of stable version "
              + description.version());
    }
    return candidate;
  }

  /**
   * Returns whether {@code other} differs only in its version, tensor values, exploration settings,
   * {@link #envSpaces} and {@link #canary}.
   */
  public boolean hasSameArchitecture(PolicyFile other) {
    return getArchitecture().equals(other.getArchitecture());
  }

  private List<Object> getArchitecture() {
    if (description.rule() instanceof RankingSelector) {
      // The number of sparse weights varies.
      return List.of(description.spaces());
    }
    return List.of(
        description.spaces(),
        description.layers(),
        description.rule().getOutputHeads(description.spaces().action()),
        tensors.entrySet().stream()
            .collect(Collectors.toMap(Map.Entry::getKey, entry -> entry.getValue().shape())));
  }

  /** Returns whether no tensor is a {@link Tensor#MODULE_VALUE}. */
  public boolean isSelfContained() {
    return tensors.values().stream().noneMatch(Tensor::isModuleValue)
        && canary.map(value -> value.candidate().isSelfContained()).orElse(true);
  }

  /**
   * Returns {@code encoded} if it is self-contained, or else the encoded result of {@code
   * completer}.
   */
  public static byte[] completeEncoded(byte[] encoded, UnaryOperator<PolicyFile> completer) {
    PolicyFile policy = decode(encoded);
    return policy.isSelfContained() ? encoded : completer.apply(policy).encode();
  }

  /** Returns the layer that runs a TorchScript module, if there is one. */
  public Optional<InputLayer.Script> findScriptLayer() {
    return description.layers().stream()
        .filter(InputLayer.Script.class::isInstance)
        .map(InputLayer.Script.class::cast)
        .findFirst();
  }

  /** Returns a copy in which {@code resolver} supplies each {@link Tensor#MODULE_VALUE} by name. */
  public PolicyFile resolveModuleValues(Function<String, Tensor> resolver) {
    Map<String, Tensor> resolved = new TreeMap<>(tensors);
    resolved.replaceAll((name, tensor) -> tensor.isModuleValue() ? resolver.apply(name) : tensor);
    return new PolicyFile(
        description,
        resolved,
        envSpaces,
        canary.map(value ->
            new Canary(
                value.trialId(),
                value.traffic(),
                value.candidate().resolveModuleValues(resolver))));
  }

  public byte[] encode() {
    try {
      Safetensors file = new Safetensors(new TreeMap<>(), new TreeMap<>());
      file.metadata().put(FORMAT_KEY, isSelfContained() ? FORMAT : PARTIAL_FORMAT);
      writeVersion(file, "");
      if (canary.isPresent()) {
        CanaryHeader header = new CanaryHeader(canary.get().trialId(), canary.get().traffic());
        file.metadata().put(CANARY_KEY, PolicyJson.MAPPER.writeValueAsString(header));
        canary.get().candidate().writeVersion(file, CANDIDATE_PREFIX);
      }
      return file.encode();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void writeVersion(Safetensors file, String prefix) throws IOException {
    file.metadata()
        .put(prefix + DESCRIPTION_KEY, PolicyJson.MAPPER.writeValueAsString(description));
    envSpaces.ifPresent(json -> file.metadata().put(prefix + ENV_SPACES_KEY, json));
    tensors.forEach((name, tensor) -> file.tensors().put(prefix + name, tensor));
  }

  private static PolicyFile readVersion(Safetensors file, String prefix, Optional<Canary> canary)
      throws IOException {
    Map<String, Tensor> tensors = new HashMap<>();
    file.tensors()
        .forEach((name, tensor) -> {
          if (name.startsWith(prefix) && !name.startsWith(CANDIDATE_PREFIX, prefix.length())) {
            tensors.put(name.substring(prefix.length()), tensor);
          }
        });
    return new PolicyFile(
        DescriptionReader.readDescription(
            file.metadata().getOrDefault(prefix + DESCRIPTION_KEY, "")),
        tensors,
        Optional.ofNullable(file.metadata().get(prefix + ENV_SPACES_KEY)),
        canary);
  }

  private static Optional<Canary> readCanary(Safetensors file) throws IOException {
    String json = file.metadata().get(CANARY_KEY);
    if (json == null) {
      return Optional.empty();
    }
    HeaderObject header = HeaderParser.parseObject(json);
    PolicyFile candidate = readVersion(file, CANDIDATE_PREFIX, Optional.empty());
    return Optional.of(
        header.finish(
            new Canary(header.takeInt("trialId"), header.takeDouble("traffic"), candidate)));
  }

  /** Decodes a policy file; throws {@link InputException} if {@code bytes} is malformed. */
  public static PolicyFile decode(byte[] bytes) {
    try {
      Safetensors file = Safetensors.decode(bytes);
      String format = file.metadata().get(FORMAT_KEY);
      if (format == null) {
        throw new InputException("it is safetensors, but Freshet did not write it");
      }
      if (!format.equals(FORMAT) && !format.equals(PARTIAL_FORMAT)) {
        throw new InputException(
            "it has format " + InputException.quote(format) + ", which needs a newer Freshet");
      }
      return readVersion(file, "", readCanary(file));
    } catch (InputException e) {
      throw e;
    } catch (IOException | RuntimeException e) {
      throw new InputException("its header is corrupt", e);
    }
  }
}
