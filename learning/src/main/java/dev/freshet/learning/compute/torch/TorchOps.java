package dev.freshet.learning.compute.torch;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.types.Shape;
import ai.djl.pytorch.engine.PtNDArray;
import ai.djl.pytorch.jni.JniUtils;

/**
 * The libtorch operators that DJL's {@link NDArray} lacks, or wraps at an additional cost. Only
 * this package depends on the internals of DJL's PyTorch engine.
 */
public final class TorchOps {

  private static final Shape UNIT_DILATION = new Shape(1, 1);

  private TorchOps() {}

  /** Makes autograd record the operations of the calling thread. */
  public static void enableGradientMode() {
    JniUtils.setGradMode(true);
  }

  /**
   * Backpropagates {@code gradient} from {@code output}, and retains the graph. DJL's {@code
   * GradientCollector} is unsuitable, because it is a process-wide singleton.
   */
  public static void backward(NDArray output, NDArray gradient) {
    JniUtils.backward((PtNDArray) output, (PtNDArray) gradient, true, false);
  }

  /** Returns a view of the indices in {@code [from, to)} along {@code axis}. */
  public static NDArray slice(NDArray tensor, int axis, long from, long to) {
    return JniUtils.slice((PtNDArray) tensor, axis, from, to, 1);
  }

  /** Returns the rows of {@code table} at {@code indices}, which are {@code INT64}. */
  public static NDArray embedding(NDArray indices, NDArray table) {
    return JniUtils.embedding((PtNDArray) indices, (PtNDArray) table, false);
  }

  public static NDArray relu(NDArray input) {
    return JniUtils.relu((PtNDArray) input);
  }

  public static NDArray linear(NDArray input, NDArray weight, NDArray bias) {
    return JniUtils.linear((PtNDArray) input, (PtNDArray) weight, (PtNDArray) bias);
  }

  /** Normalizes the trailing axes of {@code input}, which have the shape of {@code weight}. */
  public static NDArray layerNorm(NDArray input, NDArray weight, NDArray bias, double epsilon) {
    return JniUtils.layerNorm(
        (PtNDArray) input, weight.getShape(), (PtNDArray) weight, (PtNDArray) bias, epsilon);
  }

  /** Convolves channels-first {@code images} with channels-first {@code kernels}. */
  public static NDArray conv2d(
      NDArray images, NDArray kernels, NDArray bias, Shape stride, Shape padding) {
    return JniUtils.convolution(
        (PtNDArray) images,
        (PtNDArray) kernels,
        (PtNDArray) bias,
        stride,
        padding,
        UNIT_DILATION,
        1);
  }

  /**
   * Runs a single-layer LSTM over time-major {@code inputs}.
   *
   * @param states the initial hidden state and the initial cell state
   * @param weights the input weight, the recurrent weight and the two biases
   * @return all outputs, the final hidden state and the final cell state
   */
  public static NDList lstm(NDArray inputs, NDList states, NDList weights) {
    return JniUtils.lstm((PtNDArray) inputs, states, weights, true, 1, 0, true, false, false);
  }
}
