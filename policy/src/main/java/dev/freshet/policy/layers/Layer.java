package dev.freshet.policy.layers;

import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import dev.freshet.policy.format.Tensor;
import dev.freshet.schemas.InputException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;

/**
 * One layer of a policy's forward pass. Its tensor names start with the layer's name. The {@code
 * type} tags, record component names and tensor names are persisted in policy files.
 */
@JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "type")
@JsonSubTypes({
  @JsonSubTypes.Type(value = Layer.Normalize.class, name = "normalize"),
  @JsonSubTypes.Type(value = Layer.Dense.class, name = "dense"),
  @JsonSubTypes.Type(value = Layer.Dueling.class, name = "dueling"),
  @JsonSubTypes.Type(value = Layer.Softmax.class, name = "softmax"),
  @JsonSubTypes.Type(value = Layer.Tanh.class, name = "tanh"),
  @JsonSubTypes.Type(value = InputLayer.Branches.class, name = "branches"),
  @JsonSubTypes.Type(value = InputLayer.OneHot.class, name = "one_hot"),
  @JsonSubTypes.Type(value = InputLayer.Pixels.class, name = "pixels"),
  @JsonSubTypes.Type(value = InputLayer.Conv.class, name = "conv"),
  @JsonSubTypes.Type(value = InputLayer.LayerNorm.class, name = "layer_norm"),
  @JsonSubTypes.Type(value = InputLayer.Script.class, name = "script"),
  @JsonSubTypes.Type(value = Lstm.class, name = "lstm")
})
public sealed interface Layer
    permits InputLayer,
        Lstm,
        Layer.Normalize,
        Layer.Dense,
        Layer.Dueling,
        Layer.Softmax,
        Layer.Tanh {
  /**
   * Validates {@code tensors} for an input of {@code inputs} elements, and returns the executable
   * layer.
   */
  Bound bind(Map<String, Tensor> tensors, int inputs);

  /**
   * An executable layer with {@code outputs} output elements. {@code function} does not modify its
   * argument.
   */
  record Bound(int outputs, UnaryOperator<float[]> function) {
    Bound andThen(Bound next) {
      return new Bound(next.outputs, x -> next.function.apply(function.apply(x)));
    }
  }

  /** Binds {@code layers} and composes them in order. */
  static Bound bindSequence(
      List<Layer> layers,
      Map<String, Tensor> tensors,
      int inputs,
      InputLayer.Script.Runner runner) {
    Bound chain = new Bound(inputs, UnaryOperator.identity());
    for (Layer layer : layers) {
      if (layer instanceof Lstm) {
        throw new InputException("a policy may have at most one LSTM layer, outside any branch");
      }
      int inputSize = chain.outputs();
      chain =
          chain.andThen(
              switch (layer) {
                case InputLayer.Script script -> script.bind(tensors, runner);
                case InputLayer.Branches branches -> branches.bind(tensors, inputSize, runner);
                case InputLayer.Conv convolution -> convolution.bind(tensors, inputSize, runner);
                default -> layer.bind(tensors, inputSize);
              });
    }
    return chain;
  }

  /** {@code clamp((x - mean) * scale, -clip, clip)}. */
  record Normalize(String name, float clip) implements Layer {
    @Override
    public Bound bind(Map<String, Tensor> tensors, int inputs) {
      float[] mean = Tensor.requireValues(tensors, name + ".mean", List.of(inputs));
      float[] scale = Tensor.requireValues(tensors, name + ".scale", List.of(inputs));
      return new Bound(
          inputs,
          x -> {
            float[] y = new float[inputs];
            for (int i = 0; i < inputs; i++) {
              y[i] = Math.max(-clip, Math.min(clip, (x[i] - mean[i]) * scale[i]));
            }
            return y;
          });
    }
  }

  /**
   * {@code weight x + bias}, with a weight of shape {@code [outputs, inputs]}, optionally followed
   * by ReLU.
   */
  record Dense(String name, int outputs, boolean relu) implements Layer {
    @Override
    public Bound bind(Map<String, Tensor> tensors, int inputs) {
      float[] weight = Tensor.requireValues(tensors, name + ".weight", List.of(outputs, inputs));
      float[] bias = Tensor.requireValues(tensors, name + ".bias", List.of(outputs));
      UnaryOperator<float[]> affine = createAffineFunction(weight, bias);
      return new Bound(outputs, relu ? x -> applyRelu(affine.apply(x)) : affine);
    }

    static UnaryOperator<float[]> createAffineFunction(float[] weight, float[] bias) {
      // Accumulating by column vectorizes, unlike a dot product, and can skip zero inputs.
      float[][] columns = new float[weight.length / Math.max(1, bias.length)][bias.length];
      for (int o = 0; o < bias.length; o++) {
        for (int i = 0; i < columns.length; i++) {
          columns[i][o] = weight[o * columns.length + i];
        }
      }
      return x -> applyAffine(columns, bias, x);
    }

    private static float[] applyAffine(float[][] columns, float[] bias, float[] x) {
      float[] y = bias.clone();
      for (int i = 0; i < x.length; i++) {
        float factor = x[i];
        float[] column = columns[i];
        if (factor != 0) {
          for (int o = 0; o < y.length; o++) {
            y[o] += factor * column[o];
          }
        }
      }
      return y;
    }

    private static float[] applyRelu(float[] y) {
      for (int o = 0; o < y.length; o++) {
        y[o] = Math.max(y[o], 0);
      }
      return y;
    }
  }

  /**
   * Converts a state value followed by advantages to {@code value + advantage - mean advantage}.
   */
  record Dueling() implements Layer {
    @Override
    public Bound bind(Map<String, Tensor> tensors, int inputs) {
      return new Bound(
          inputs - 1,
          x -> {
            float[] q = Arrays.copyOfRange(x, 1, inputs);
            float sum = 0;
            for (float advantage : q) {
              sum += advantage;
            }
            for (int a = 0; a < q.length; a++) {
              q[a] += x[0] - sum / q.length;
            }
            return q;
          });
    }
  }

  /** Applies softmax to each group of {@code size} consecutive logits. */
  record Softmax(int size) implements Layer {
    @Override
    public Bound bind(Map<String, Tensor> tensors, int inputs) {
      if (size < 1 || inputs % size != 0) {
        throw new InputException(
            "a softmax has input size " + inputs + "; expected a multiple of " + size);
      }
      return new Bound(inputs, this::apply);
    }

    public float[] apply(float[] x) {
      float[] y = new float[x.length];
      for (int offset = 0; offset < x.length; offset += size) {
        float maxLogit = x[offset];
        for (int i = offset; i < offset + size; i++) {
          maxLogit = Math.max(maxLogit, x[i]);
        }
        float sum = 0;
        for (int i = offset; i < offset + size; i++) {
          y[i] = (float) Math.exp(x[i] - maxLogit);
          sum += y[i];
        }
        for (int i = offset; i < offset + size; i++) {
          y[i] /= sum;
        }
      }
      return y;
    }
  }

  /** The elementwise hyperbolic tangent. */
  record Tanh() implements Layer {
    @Override
    public Bound bind(Map<String, Tensor> tensors, int inputs) {
      return new Bound(
          inputs,
          x -> {
            float[] y = new float[inputs];
            for (int i = 0; i < inputs; i++) {
              y[i] = (float) Math.tanh(x[i]);
            }
            return y;
          });
    }
  }
}
