package dev.freshet.learning.compute;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatRuntimeException;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Named.named;

import dev.freshet.learning.compute.backend.Backend;
import dev.freshet.learning.compute.backend.Matrix;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.BinaryOperator;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** The contract of {@link Matrix}: on the CPU backend, values and gradients equal PyTorch's. */
class MatrixTest {
  private static final int ROW_COUNT = 37;
  private static final int COLUMN_COUNT = 5;

  private static Named<BinaryOperator<Matrix>> define(
      String name, BinaryOperator<Matrix> operation) {
    return named(name, operation);
  }

  static Stream<Named<BinaryOperator<Matrix>>> listOperations() {
    return Stream.of(
        define("add", Matrix::add),
        define("sub", Matrix::sub),
        define("mul", Matrix::mul),
        define("div", (a, b) -> a.div(b.exp())),
        define("minimum", Matrix::minimum),
        define("maximum", Matrix::maximum),
        define("broadcast left", (a, b) -> b.sub(a.neg())),
        define("abs", (a, b) -> a.abs().mul(b.square())),
        define("log and sqrt", (a, b) -> a.exp().add(b.exp()).log().exp().sqrt()),
        define("tanh", (a, b) -> a.mul(b).tanh()),
        define("row reductions", (a, b) -> a.sumEachRow().mul(b.averageEachRow())),
        define("total reductions", (a, b) -> a.mean().mul(b.sum())),
        define("gather", (a, b) -> a.gather(a.mul(b).argMax())),
        define("slice and concat", (a, b) -> a.sliceColumns(1, 3).concatColumns(a.mul(b))),
        define("reshape", (a, b) -> a.mul(b).reshape(ROW_COUNT).sumEachRow()),
        define("stopGradient", (a, b) -> a.stopGradient().mul(b).add(a)),
        define(
            "tensor function",
            (a, b) -> a.mul(b).applyTensorFunction(x -> x.logSoftmax(1)).mul(a)));
  }

  /** Multiples of 0.5, so that ties and zeros occur. */
  private static float[] generateValues(int count, long seed) {
    RandomGenerator random = new SplittableRandom(seed);
    float[] values = new float[count];
    IntStream.range(0, count).forEach(i -> values[i] = 0.5f * random.nextInt(-3, 4));
    return values;
  }

  /** Returns the result, the loss, and the gradient of each operand. */
  private static List<float[]> evaluate(
      BackendType backendType, BinaryOperator<Matrix> operation, int rowCount, int columnCount) {
    Backend backend = backendType.createBackend(1);
    List<float[]> results = new ArrayList<>();
    try (Trainer trainer = new Trainer(backend, 0)) {
      Parameters a = trainer.parameters("a", generateValues(ROW_COUNT * COLUMN_COUNT, 1));
      Parameters b = trainer.parameters("b", generateValues(rowCount * columnCount, 2));
      Matrix offset = trainer.createConstantRow(0.25f);
      trainer.runUpdate(() -> {
        Matrix result =
            operation.apply(
                trainer.toDifferentiableMatrix(a.train()).reshape(COLUMN_COUNT),
                trainer.toDifferentiableMatrix(b.train()).reshape(columnCount));
        results.add(new float[] {result.getRowCount(), result.getColumnCount()});
        results.add(result.stopGradient().toTensor().toFloatArray());
        results.add(result.add(offset).square().mean().backward().toFloatArray());
        results.add(backend.getTape().getGradient(a).toFloatArray());
        results.add(backend.getTape().getGradient(b).toFloatArray());
      });
    }
    return results;
  }

  @ParameterizedTest
  @MethodSource("listOperations")
  void matchesPyTorchForEveryBroadcast(BinaryOperator<Matrix> operation) {
    for (int rowCount : new int[] {1, ROW_COUNT}) {
      for (int columnCount : new int[] {1, COLUMN_COUNT}) {
        List<float[]> expected = evaluate(BackendType.TORCH, operation, rowCount, columnCount);
        List<float[]> actual = evaluate(BackendType.CPU, operation, rowCount, columnCount);
        for (int i = 0; i < expected.size(); i++) {
          assertThat(actual.get(i))
              .as("result %d, operand [%d, %d]", i, rowCount, columnCount)
              .containsExactly(expected.get(i), within(2e-5f));
        }
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void argMaxSelectsFirstNaN(BackendType backendType) {
    try (Trainer trainer = new Trainer(backendType.createBackend(1), 0)) {
      Matrix values = trainer.createConstantRow(1, Float.NaN, 2, Float.NaN, 3, 3, 1, 0);
      trainer.runUpdate(() ->
          assertThat(values.reshape(4).argMax().toTensor().toArray())
              .extracting(Number::intValue)
              .containsExactly(1, 0));
    }
  }

  @ParameterizedTest
  @EnumSource
  void rejectsOutOfRangeIndicesAndMismatchedShapes(BackendType backendType) {
    try (Trainer trainer = new Trainer(backendType.createBackend(1), 0)) {
      Matrix row = trainer.createConstantRow(0, 1, 2, 3);
      Matrix indices = trainer.createConstantRow(2, 0);
      trainer.runUpdate(() -> {
        assertThatRuntimeException().isThrownBy(() -> row.reshape(2).gather(indices.reshape(1)));
        assertThatRuntimeException().isThrownBy(() -> row.reshape(2).concatColumns(indices));
        assertThatRuntimeException().isThrownBy(() -> row.reshape(3));
        assertThatRuntimeException().isThrownBy(() -> row.add(indices));
      });
    }
  }

  @Test
  void subsetEvaluatesChosenNetworksOnEveryBackend() {
    for (BackendType backendType : BackendType.values()) {
      try (Trainer trainer = new Trainer(backendType.createBackend(1), 0)) {
        List<Network> networks =
            IntStream.range(0, 4)
                .mapToObj(i -> trainer.network("n" + i, new Mlp(2, List.of(8), 1)))
                .toList();
        var subset = trainer.createSubset(networks, 2);
        Matrix input = trainer.createConstantRow(0.5f, -1);
        for (List<Integer> indices : List.of(List.of(3, 1), List.of(0, 2))) {
          trainer.runUpdate(() -> {
            subset.selectNetworks(indices);
            assertThat(subset.infer(input).stream().map(output -> output.toTensor().toFloatArray()))
                .containsExactlyElementsOf(
                    indices.stream()
                        .map(i -> networks.get(i).infer(input).toTensor().toFloatArray())
                        .toList());
          });
        }
      }
    }
  }
}
