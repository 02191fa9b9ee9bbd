package dev.freshet.policy;

import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.action.RankingSelector;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.policy.layers.Layer;
import dev.freshet.policy.layers.Lstm;
import dev.freshet.policy.ranking.Ranker;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.ValueValidator;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;

/** A policy that runs its forward pass in plain Java. Immutable and thread-safe. */
public final class Policy implements Predictor {
  private final PolicyMetadata metadata;

  /** The layers before the LSTM, or all layers if there is none. {@code head} follows the LSTM. */
  private final UnaryOperator<float[]> encoder;

  private final Optional<Layer.Bound> lstm;
  private final UnaryOperator<float[]> head;
  private final ValueValidator observationValidator;
  private final Optional<Ranker> ranker;

  /**
   * Binds the layers of {@code file}; throws {@link InputException} if its tensors do not match
   * them.
   */
  public Policy(PolicyFile file) {
    this(file, InputLayer.Script.Runner.NONE);
  }

  /** Binds the layers of {@code file}, using {@code runner} for a TorchScript module. */
  public Policy(PolicyFile file, InputLayer.Script.Runner runner) {
    PolicyFile.Description description = file.description();
    observationValidator = ValueValidator.forObservations(description.spaces());
    int inputSize = description.spaces().observation().width();
    List<Layer> layers = description.layers();
    int lstmIndex = (int) layers.stream().takeWhile(layer -> !(layer instanceof Lstm)).count();
    Layer.Bound boundEncoder =
        Layer.bindSequence(layers.subList(0, lstmIndex), file.tensors(), inputSize, runner);
    encoder = boundEncoder.function();
    lstm =
        layers.stream()
            .skip(lstmIndex)
            .findFirst()
            .map(layer -> layer.bind(file.tensors(), boundEncoder.outputs()));
    Layer.Bound boundHead =
        Layer.bindSequence(
            layers.stream().skip(lstmIndex + 1L).toList(),
            file.tensors(),
            lstm.orElse(boundEncoder).outputs(),
            runner);
    head = boundHead.function();
    metadata =
        new PolicyMetadata(
                description.version(),
                description.spaces(),
                description.rule(),
                2 * lstm.map(Layer.Bound::outputs).orElse(0))
            .withEnvSpacesOf(file);
    ranker =
        description.rule() instanceof RankingSelector selector
            ? Optional.of(new Ranker(file, selector))
            : Optional.empty();
    if (ranker.isEmpty()) {
      validateOutputSize(description, boundHead.outputs());
    }
  }

  private void validateOutputSize(PolicyFile.Description description, int outputSize) {
    List<ActionSelector.Head> heads = description.rule().getOutputHeads(spaces().action());
    if (outputSize != heads.stream().mapToInt(ActionSelector.Head::size).sum()) {
      throw new InputException(
          "its " + outputSize + " outputs do not match its action space " + spaces().action());
    }
  }

  /**
   * Loads a policy from disk.
   *
   * @param file a policy file, such as a run's {@code policy.safetensors}
   * @throws InputException naming {@code file}, if it is missing or not a policy file
   */
  public static Policy load(Path file) {
    return load(file, InputLayer.Script.Runner.NONE);
  }

  /** Like {@link #load(Path)}, using {@code runner} for a TorchScript module. */
  public static Policy load(Path file, InputLayer.Script.Runner runner) {
    return new Policy(readFile(file), runner);
  }

  /** Reads and validates {@code file} like {@link #load(Path)}, and returns its stable version. */
  public static PolicyFile readFile(Path file) {
    try {
      if (Files.size(file) > PolicyFile.MAX_STORED_BYTES) {
        throw new InputException(
            "it is larger than " + (PolicyFile.MAX_STORED_BYTES >> 20) + " MiB");
      }
      PolicyFile contents = PolicyFile.decode(Files.readAllBytes(file)).withoutCanary();
      validateFile(contents);
      return contents;
    } catch (IOException e) {
      throw InputException.forFile(file, e);
    } catch (InputException e) {
      throw new InputException(file + " is not a policy file: " + e.getMessage(), e);
    }
  }

  /**
   * Returns the metadata of {@code file}; throws {@link InputException} if its layers and tensors
   * do not match.
   */
  public static PolicyMetadata validateFile(PolicyFile file) {
    return new Policy(file, (layer, tensors) -> UnaryOperator.identity()).metadata;
  }

  @Override
  public PolicyMetadata metadata() {
    return metadata;
  }

  @Override
  public Ranker getRanker() {
    return ranker.orElseGet(Predictor.super::getRanker);
  }

  @Override
  public Prediction predict(float[][] observations, float[][] states) {
    if (ranker.isPresent()) {
      throw RankingSelector.createUnsupportedError();
    }
    float[][] outputs = new float[observations.length][];
    float[][] nextStates = new float[observations.length][];
    for (int row = 0; row < outputs.length; row++) {
      nextStates[row] = states[row].clone();
      outputs[row] = runForwardPass(observations[row], nextStates[row]);
    }
    return new Prediction(metadata, outputs, nextStates);
  }

  /** Returns the network outputs for {@code observation}, and updates {@code state} in place. */
  private float[] runForwardPass(float[] observation, float[] state) {
    observationValidator.validateValue(observation);
    float[] features = encoder.apply(observation);
    if (lstm.isEmpty()) {
      return features;
    }
    float[] lstmInput = Arrays.copyOf(features, features.length + state.length);
    System.arraycopy(state, 0, lstmInput, features.length, state.length);
    System.arraycopy(lstm.get().function().apply(lstmInput), 0, state, 0, state.length);
    return head.apply(Arrays.copyOf(state, state.length / 2));
  }
}
