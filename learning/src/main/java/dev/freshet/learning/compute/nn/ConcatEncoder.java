package dev.freshet.learning.compute.nn;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDArrays;
import ai.djl.ndarray.NDList;
import dev.freshet.learning.compute.Encoder;
import dev.freshet.learning.compute.Network;
import dev.freshet.learning.compute.Observations;
import dev.freshet.learning.compute.Parameters;
import dev.freshet.learning.compute.backend.GradientTape;
import dev.freshet.policy.format.Tensor;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;

/** Concatenates the observation's leaves, after passing each image through its encoder. */
public final class ConcatEncoder implements Encoder {
  /** Keyed by leaf index. */
  private final Map<Integer, Network> imageEncoders;

  private final List<Parameters> parameters;
  private final GradientTape tape;

  public ConcatEncoder(Map<Integer, Network> imageEncoders, GradientTape tape) {
    this.imageEncoders = imageEncoders;
    this.tape = tape;
    parameters = imageEncoders.values().stream().map(Network::parameters).toList();
  }

  @Override
  public NDArray infer(Observations observations) {
    return concatFeatures(observations.parts(), Network::infer);
  }

  @Override
  public NDArray train(Observations observations) {
    NDArray features = concatFeatures(observations.parts(), Network::train);
    return imageEncoders.isEmpty() ? features : tape.accumulateGradientAt(features);
  }

  private NDArray concatFeatures(
      List<NDArray> leaves, BiFunction<Network, NDArray, NDArray> forwardPass) {
    NDList features = new NDList(leaves);
    imageEncoders.forEach((leafIndex, imageEncoder) ->
        features.set(leafIndex, forwardPass.apply(imageEncoder, leaves.get(leafIndex))));
    return features.size() == 1 ? features.get(0) : NDArrays.concat(features, 1);
  }

  @Override
  public List<Parameters> parameters() {
    return parameters;
  }

  @Override
  public void export(Map<String, Tensor> tensors) {
    imageEncoders
        .values()
        .forEach(imageEncoder ->
            imageEncoder.getSpec().exportTensors(imageEncoder.parameters(), tensors));
  }

  @Override
  public void load(Map<String, Tensor> tensors) {
    imageEncoders
        .values()
        .forEach(
            imageEncoder -> imageEncoder.getSpec().loadTensors(imageEncoder.parameters(), tensors));
  }
}
