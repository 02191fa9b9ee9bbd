package dev.freshet.policy.layers;

import dev.freshet.policy.format.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;

/**
 * An LSTM cell, whose state is the hidden vector followed by the cell vector. The gate order is
 * input, forget, cell, output, and 1 is added to the forget gate's bias.
 */
public record Lstm(String name, int size) implements Layer {
  /** The bound function maps the concatenated input and state to the next state. */
  @Override
  public Bound bind(Map<String, Tensor> tensors, int inputs) {
    UnaryOperator<float[]> inputProjection =
        Dense.createAffineFunction(
            Tensor.requireValues(tensors, name + ".input", List.of(4 * size, inputs)),
            Tensor.requireValues(tensors, name + ".bias", List.of(4 * size)));
    UnaryOperator<float[]> recurrentProjection =
        Dense.createAffineFunction(
            Tensor.requireValues(tensors, name + ".recurrent", List.of(4 * size, size)),
            new float[4 * size]);
    return new Bound(
        size,
        x -> {
          float[] inputGates = inputProjection.apply(Arrays.copyOf(x, inputs));
          float[] recurrentGates =
              recurrentProjection.apply(Arrays.copyOfRange(x, inputs, inputs + size));
          float[] state = new float[2 * size];
          for (int i = 0; i < size; i++) {
            double retainedCell =
                sigmoid(inputGates[size + i] + recurrentGates[size + i] + 1) * x[inputs + size + i];
            double cell =
                retainedCell
                    + sigmoid(inputGates[i] + recurrentGates[i])
                        * tanh(inputGates[2 * size + i] + recurrentGates[2 * size + i]);
            state[i] =
                (float)
                    (sigmoid(inputGates[3 * size + i] + recurrentGates[3 * size + i]) * tanh(cell));
            state[size + i] = (float) cell;
          }
          return state;
        });
  }

  private static double sigmoid(double x) {
    return 1 / (1 + Math.exp(-x));
  }

  /** {@link Math#tanh} is several times slower than {@link Math#exp}. */
  private static double tanh(double x) {
    return 2 * sigmoid(2 * x) - 1;
  }
}
