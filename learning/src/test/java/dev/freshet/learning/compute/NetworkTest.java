package dev.freshet.learning.compute;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import ai.djl.ndarray.NDArray;
import dev.freshet.learning.compute.Network.GradientScope;
import dev.freshet.learning.compute.backend.Backend;
import dev.freshet.learning.compute.backend.GradientTape;
import dev.freshet.learning.compute.gemm.BlasGemm;
import dev.freshet.learning.compute.gemm.Gemm;
import dev.freshet.learning.compute.nn.Activation;
import dev.freshet.learning.compute.nn.ConvNetSpec;
import dev.freshet.learning.compute.nn.LstmSpec;
import dev.freshet.learning.compute.nn.NetworkSpec;
import dev.freshet.learning.compute.torch.DeviceToHost;
import dev.freshet.schemas.ImageShape;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.BiFunction;
import java.util.function.IntSupplier;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The contract of each backend's layers: outputs and gradients equal those of autograd. */
class NetworkTest {
  private static final List<GradientScope> TRAINING_SCOPES =
      List.of(GradientScope.INPUT, GradientScope.PARAMETERS, GradientScope.BOTH);

  /** Builds layers on a backend, and returns their output followed by gradients. */
  record Computation(String name, BiFunction<Backend, Trainer, List<float[]>> body) {
    List<float[]> run(BackendType backendType, int threadCount) {
      Backend backend = backendType.createBackend(threadCount);
      try (Trainer trainer = new Trainer(backend, 0)) {
        return body.apply(backend, trainer);
      }
    }

    void assertMatchesAutograd(int threadCount) {
      List<float[]> expected = run(BackendType.TORCH, 1);
      for (BackendType backendType : List.of(BackendType.CPU, BackendType.CPU_BLAS)) {
        List<float[]> actual = run(backendType, threadCount);
        for (int i = 0; i < expected.size(); i++) {
          assertThat(actual.get(i)).hasSameSizeAs(expected.get(i));
          float scale = 1;
          float maxError = 0;
          for (int j = 0; j < expected.get(i).length; j++) {
            scale = Math.max(scale, Math.abs(expected.get(i)[j]));
            maxError = Math.max(maxError, Math.abs(expected.get(i)[j] - actual.get(i)[j]));
          }
          assertThat(maxError)
              .as("result %d of %s on %s", i, name, backendType)
              .isLessThan(5e-5f * scale);
        }
      }
    }

    @Override
    public String toString() {
      return name;
    }
  }

  private static float[] generateValues(int count) {
    RandomGenerator random = new SplittableRandom(count);
    float[] values = new float[count];
    IntStream.range(0, count).forEach(i -> values[i] = random.nextFloat(-1, 1));
    return values;
  }

  private static List<float[]> backpropagate(
      GradientTape tape, NDArray output, Stream<Parameters> parameters) {
    tape.runBackward(output.square().sum(), tape.getUnitGradient());
    return Stream.concat(Stream.of(output), parameters.map(tape::getGradient))
        .map(NDArray::toFloatArray)
        .toList();
  }

  /** The minimum of two networks, of which the first runs twice, in the second of two updates. */
  private static Computation combineNetworks(NetworkSpec spec, int rowCount, GradientScope scope) {
    return new Computation(
        spec + " on " + rowCount + " rows, " + scope,
        (backend, trainer) -> {
          Network first = trainer.network("a", spec);
          Network second = trainer.network("b", spec);
          Parameters input = trainer.parameters("input", generateValues(rowCount * spec.inputs()));
          List<List<float[]>> results = new ArrayList<>();
          for (int update = 0; update < 2; update++) {
            trainer.runUpdate(() -> {
              NDArray x = input.train().reshape(rowCount, spec.inputs());
              NDArray y =
                  first
                      .forward(x, scope)
                      .minimum(second.forward(x, scope))
                      .add(first.forward(x.neg(), scope));
              results.add(
                  backpropagate(
                      backend.getTape(),
                      y,
                      Stream.of(input, first.parameters(), second.parameters())));
            });
            first.parameters().load(spec.initializeParameters(new SplittableRandom(1)));
          }
          return results.getLast();
        });
  }

  private static Computation unrollLstm(LstmSpec spec, int length, int sequenceCount) {
    return new Computation(
        spec + " on " + sequenceCount + " sequences of " + length,
        (backend, trainer) -> {
          Parameters weights =
              trainer.parameters("lstm", spec.initializeParameters(new SplittableRandom(0)));
          Parameters input =
              trainer.parameters("input", generateValues(length * sequenceCount * spec.inputs()));
          NDArray states =
              trainer
                  .constant(generateValues(sequenceCount * 2 * spec.size()))
                  .reshape(sequenceCount, -1);
          var lstm = backend.createLstm(spec, weights);
          List<float[]> results = new ArrayList<>();
          trainer.runUpdate(() -> {
            NDArray x = input.train().reshape(length, sequenceCount, -1);
            results.add(lstm.forward(x, states, GradientScope.NONE).toFloatArray());
            results.addAll(
                backpropagate(
                    backend.getTape(),
                    lstm.forward(x, states, GradientScope.BOTH),
                    Stream.of(input, weights)));
          });
          return results;
        });
  }

  /** Each is large enough to be shared between threads. */
  static Stream<Computation> listLargeComputations() {
    ConvNetSpec convNet =
        ConvNetSpec.withPadding(
            "c", new ImageShape(1, 24, 20, 3), List.of(32, 16), List.of(4, 3), List.of(2, 2), 10);
    return Stream.concat(
        TRAINING_SCOPES.stream()
            .map(scope -> combineNetworks(new Mlp(9, List.of(256, 320, 130), 2), 301, scope)),
        Stream.of(
            combineNetworks(convNet, 19, GradientScope.PARAMETERS),
            unrollLstm(new LstmSpec(5, 64), 12, 27)));
  }

  @Test
  void matchesAutogradOnRandomMlps() {
    RandomGenerator random = new SplittableRandom(0);
    IntSupplier size = () -> random.nextInt(1, random.nextBoolean() ? 10 : 70);
    for (int i = 0; i < 200; i++) {
      Mlp mlp =
          new Mlp(
              size.getAsInt(),
              IntStream.generate(size).limit(random.nextInt(3)).boxed().toList(),
              size.getAsInt(),
              false,
              1,
              i % 2 == 0 ? Activation.RELU : Activation.TANH,
              false);
      combineNetworks(mlp, size.getAsInt(), TRAINING_SCOPES.get(random.nextInt(3)))
          .assertMatchesAutograd(1);
    }
  }

  @Test
  void matchesAutogradOnRandomConvNets() {
    RandomGenerator random = new SplittableRandom(0);
    for (int i = 0; i < 30; i++) {
      int layerCount = random.nextInt(1, 4);
      ConvNetSpec spec =
          ConvNetSpec.withPadding(
              "c",
              new ImageShape(
                  1, random.nextInt(27, 33), random.nextInt(27, 33), random.nextInt(1, 5)),
              random.ints(layerCount, 2, 9).boxed().toList(),
              random.ints(layerCount, 1, 6).boxed().toList(),
              random.ints(layerCount, 1, 4).boxed().toList(),
              random.nextInt(4, 20));
      combineNetworks(spec, random.nextInt(1, 4), TRAINING_SCOPES.get(i % 3))
          .assertMatchesAutograd(1);
    }
  }

  @Test
  void matchesAutogradOnRandomLstms() {
    RandomGenerator random = new SplittableRandom(0);
    for (int i = 0; i < 30; i++) {
      LstmSpec spec = new LstmSpec(random.nextInt(1, 20), random.nextInt(1, 40));
      unrollLstm(spec, random.nextInt(1, 8), random.nextInt(1, 12)).assertMatchesAutograd(1);
    }
  }

  @Test
  void addsGradientOfWeightPenaltyToThatOfForwardPass() {
    new Computation(
            "a weight penalty",
            (backend, trainer) -> {
              Network network = trainer.network("n", new Mlp(3, List.of(4), 2));
              NDArray input = trainer.constant(generateValues(6)).reshape(2, 3);
              List<float[]> results = new ArrayList<>();
              trainer.runUpdate(() ->
                  results.addAll(
                      backpropagate(
                          backend.getTape(),
                          network.train(input).add(network.parameters().train().square().sum()),
                          Stream.of(network.parameters()))));
              return results;
            })
        .assertMatchesAutograd(1);
  }

  @ParameterizedTest
  @MethodSource("listLargeComputations")
  void matchesAutogradWithMultipleThreads(Computation computation) {
    computation.assertMatchesAutograd(3);
    assertThat(computation.run(BackendType.CPU_BLAS, 3))
        .containsExactlyElementsOf(computation.run(BackendType.CPU_BLAS, 3));
  }

  @ParameterizedTest
  @MethodSource("listLargeComputations")
  void vectorKernelsGiveSameBytesAtAnyThreadCount(Computation computation) {
    assumeTrue(!(Gemm.createFastest() instanceof BlasGemm), "requires AVX2");
    assertThat(computation.run(BackendType.CPU, 3))
        .containsExactlyElementsOf(computation.run(BackendType.CPU, 1));
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 31, 64, 65})
  void matchesAutogradOnLargeLayerForAnyBatchSize(int rowCount) {
    new Computation(
            "a large layer",
            (backend, trainer) -> {
              Network network = trainer.network("n", new Mlp(400, List.of(), 401));
              NDArray input =
                  trainer.constant(generateValues(rowCount * 400)).reshape(rowCount, 400);
              List<float[]> results = new ArrayList<>();
              trainer.runUpdate(() -> results.add(DeviceToHost.readFloats(network.infer(input))));
              return results;
            })
        .assertMatchesAutograd(1);
  }
}
