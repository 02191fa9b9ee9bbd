package dev.freshet.policy.layers;

import dev.freshet.policy.format.Tensor;
import dev.freshet.schemas.ImageShape;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.ValueValidator;
import dev.freshet.schemas.chunk.Column;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;

/** A layer that encodes the sub-spaces of an observation as features. */
public sealed interface InputLayer extends Layer {
  /** The layers applied to one slice of {@code inputs} elements. */
  record Branch(int inputs, List<Layer> layers) {}

  /**
   * Splits the input into consecutive slices, applies one branch to each, and concatenates the
   * results.
   */
  record Branches(List<Branch> branches) implements InputLayer {
    @Override
    public Bound bind(Map<String, Tensor> tensors, int inputs) {
      return bind(tensors, inputs, Script.Runner.NONE);
    }

    Bound bind(Map<String, Tensor> tensors, int inputs, Script.Runner runner) {
      checkInputSize(branches.stream().mapToLong(Branch::inputs).sum(), inputs);
      List<Bound> bound =
          branches.stream()
              .map(branch -> Layer.bindSequence(branch.layers(), tensors, branch.inputs(), runner))
              .toList();
      int outputs = bound.stream().mapToInt(Bound::outputs).sum();
      return new Bound(
          outputs,
          x -> {
            FloatBuffer y = FloatBuffer.allocate(outputs);
            for (int i = 0, inputOffset = 0;
                i < bound.size();
                inputOffset += branches.get(i++).inputs()) {
              y.put(
                  bound
                      .get(i)
                      .function()
                      .apply(
                          Arrays.copyOfRange(
                              x, inputOffset, inputOffset + branches.get(i).inputs())));
            }
            return y.array();
          });
    }
  }

  /** One-hot encodes a discrete value. */
  record OneHot(int count) implements InputLayer {
    @Override
    public Bound bind(Map<String, Tensor> tensors, int inputs) {
      checkInputSize(1, inputs);
      ValueValidator validator = new ValueValidator(Column.OBSERVATION, new Space.Discrete(count));
      return new Bound(
          count,
          x -> {
            validator.validateValue(x);
            float[] y = new float[count];
            y[(int) x[0]] = 1;
            return y;
          });
    }
  }

  /** Scales pixel values to [0, 1] and converts the image to channels-last layout. */
  record Pixels(ImageShape image) implements InputLayer {
    public static final float SCALE = 1f / 255;

    @Override
    public Bound bind(Map<String, Tensor> tensors, int inputs) {
      checkInputSize(image.elementCount(), inputs);
      // An image with one plane is already channels-last.
      int runLength = image.planes() == 1 ? inputs : image.depth();
      return new Bound(
          inputs,
          x -> {
            float[] y = new float[inputs];
            for (int plane = 0, inputOffset = 0; plane < image.planes(); plane++) {
              for (int outputOffset = plane * runLength;
                  outputOffset < inputs;
                  outputOffset += runLength * image.planes()) {
                for (int i = 0; i < runLength; i++) {
                  y[outputOffset + i] = x[inputOffset++] * SCALE;
                }
              }
            }
            return y;
          });
    }
  }

  /**
   * A convolution, then ReLU. Its input and output have channels last, and its weight has the shape
   * {@code [outputs, kernel, kernel, channels]}. The edges are padded with zeros.
   */
  record Conv(String name, int height, int width, int outputs, int kernel, int stride, int padding)
      implements InputLayer {
    public Conv {
      if (Math.min(height, width) < 1
          || stride < 1
          || padding < 0
          || padding >= kernel
          || Math.min(height, width) + 2 * padding < kernel) {
        throw new InputException(
            "a kernel of "
                + kernel
                + " with stride "
                + stride
                + " and padding "
                + padding
                + " does not fit "
                + height
                + " by "
                + width
                + " pixels");
      }
    }

    public int outputHeight() {
      return (height + 2 * padding - kernel) / stride + 1;
    }

    public int outputWidth() {
      return (width + 2 * padding - kernel) / stride + 1;
    }

    @Override
    public Bound bind(Map<String, Tensor> tensors, int inputs) {
      return bind(tensors, inputs, Script.Runner.NONE);
    }

    Bound bind(Map<String, Tensor> tensors, int inputs, Script.Runner runner) {
      int channels = inputs / height / width;
      checkInputSize((long) height * width * channels, inputs);
      return new Bound(
          outputHeight() * outputWidth() * outputs,
          runner.bindConvolution(
              this,
              channels,
              Tensor.requireValues(
                  tensors, name + ".weight", List.of(outputs, kernel, kernel, channels)),
              Tensor.requireValues(tensors, name + ".bias", List.of(outputs))));
    }
  }

  /** Normalizes the input to mean 0 and variance 1, then applies an elementwise weight and bias. */
  record LayerNorm(String name) implements InputLayer {
    public static final double EPSILON = 1e-5;

    @Override
    public Bound bind(Map<String, Tensor> tensors, int inputs) {
      float[] weight = Tensor.requireValues(tensors, name + ".weight", List.of(inputs));
      float[] bias = Tensor.requireValues(tensors, name + ".bias", List.of(inputs));
      return new Bound(
          inputs,
          x -> {
            double mean = 0;
            double variance = EPSILON;
            for (float value : x) {
              mean += (double) value / inputs;
            }
            for (float value : x) {
              variance += (value - mean) * (value - mean) / inputs;
            }
            float[] y = new float[inputs];
            for (int i = 0; i < inputs; i++) {
              y[i] = (float) ((x[i] - mean) / Math.sqrt(variance)) * weight[i] + bias[i];
            }
            return y;
          });
    }
  }

  /**
   * A user-supplied TorchScript module. A policy file holds the module's parameters, under their
   * original names, but not its code, so published weights cannot execute code on an actor.
   *
   * @param sha256 the digest of the module's file
   * @param shapes the argument shapes: {@code [size]}, or {@code [height, width, channels]} for an
   *     image, which the module receives channels-first
   */
  record Script(String sha256, List<List<Integer>> shapes, int outputs) implements InputLayer {
    /** Executes TorchScript modules, which require a native runtime. */
    public interface Runner {
      Runner NONE =
          (layer, tensors) -> {
            throw new InputException(
                "it has a TorchScript module, which only Python and the freshet command can run, given the module's file");
          };

      UnaryOperator<float[]> bind(Script layer, Map<String, Tensor> tensors);

      /** Returns the function of {@code layer}. A runtime with faster kernels may override it. */
      default UnaryOperator<float[]> bindConvolution(
          Conv layer, int channelCount, float[] weight, float[] bias) {
        return new Conv2dKernel(layer, channelCount, weight, bias);
      }
    }

    @Override
    public Bound bind(Map<String, Tensor> tensors, int inputs) {
      return bind(tensors, Runner.NONE);
    }

    Bound bind(Map<String, Tensor> tensors, Runner runner) {
      return new Bound(outputs, runner.bind(this, tensors));
    }
  }

  private static void checkInputSize(long expected, int actual) {
    if (expected != actual) {
      throw new InputException("a layer has input size " + actual + "; expected " + expected);
    }
  }
}
