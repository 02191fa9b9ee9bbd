package dev.freshet.learning.compute.nn;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import dev.freshet.learning.compute.torch.TorchOps;
import dev.freshet.policy.layers.Lstm;
import java.util.Arrays;
import java.util.List;

/** The architecture of a single-layer LSTM. */
public record LstmSpec(int inputs, int size) implements ParameterLayout {

  public Lstm toLayer() {
    return new Lstm(TensorNames.LSTM_LAYER, size);
  }

  @Override
  public List<ParameterSpec> getParameterSpecs() {
    double bound = 1 / Math.sqrt(size);
    return List.of(
        new ParameterSpec(
            TensorNames.LSTM_LAYER + TensorNames.INPUT_WEIGHT_SUFFIX,
            List.of(4 * size, inputs),
            0,
            Math.max(bound, 1 / Math.sqrt(inputs))),
        new ParameterSpec(
            TensorNames.LSTM_LAYER + TensorNames.RECURRENT_WEIGHT_SUFFIX,
            List.of(4 * size, size),
            0,
            bound),
        new ParameterSpec(
            TensorNames.LSTM_LAYER + TensorNames.BIAS_SUFFIX, List.of(4 * size), 0, bound));
  }

  /** Returns the constant second bias of the gates: 1 for the forget gate, otherwise 0. */
  public float[] createForgetBias() {
    float[] bias = new float[4 * size];
    Arrays.fill(bias, size, 2 * size, 1);
    return bias;
  }

  /**
   * Runs the LSTM over {@code features} of shape {@code [time, sequences, inputs]}.
   *
   * @param states for each sequence, the initial hidden state followed by the initial cell state
   * @return all outputs, the final hidden state and the final cell state
   */
  public NDList applyLstm(NDArray features, NDArray states, NDArray weights, NDArray forgetBias) {
    return TorchOps.lstm(features, splitStates(states), packWeights(weights, forgetBias));
  }

  /**
   * Returns both weights and both biases as consecutive views of one buffer. Given any other
   * layout, cuDNN logs a warning and repacks them on each call.
   */
  NDList packWeights(NDArray weights, NDArray forgetBias) {
    NDList parts = weights.concat(forgetBias).split(new long[] {getParameterCount()});
    NDList tensors = new NDList(splitTensors(parts.get(0)));
    tensors.add(parts.get(1));
    return tensors;
  }

  /** Returns the hidden and cell states as contiguous tensors, which cuDNN requires. */
  static NDList splitStates(NDArray states) {
    NDList halves = states.expandDims(0).split(2, 2);
    // Each half is a strided view, and a copy of such a view is contiguous.
    halves.replaceAll(NDArray::duplicate);
    return halves;
  }
}
