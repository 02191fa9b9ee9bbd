package dev.freshet.benchmarks.micro;

import dev.freshet.benchmarks.harness.BenchmarkContext;
import dev.freshet.learning.compute.cpu.ScratchAllocator;
import dev.freshet.learning.compute.gemm.Blas;
import dev.freshet.learning.compute.gemm.Block;
import dev.freshet.learning.compute.gemm.Gemm;
import java.nio.FloatBuffer;
import java.util.SplittableRandom;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.runner.RunnerException;

/** Estimates the updates per second if only the large matrix multiplications (GEMMs) took time. */
@State(Scope.Thread)
public class GemmBoundBenchmark {
  private static final int MATRIX_SIZE = 256;
  private static final double GEMM_GIGAFLOP = 2e-9 * MATRIX_SIZE * MATRIX_SIZE * MATRIX_SIZE;

  /**
   * A 256 by 256 layer needs one GEMM forward and two backward, or one backward for input gradients
   * only. SAC runs three networks forward only and trains three. Its actor loss adds two critic
   * forward passes, which share one backward pass.
   */
  private static final int SAC_GEMMS_PER_UPDATE = 3 + 3 * 3 + 2 + 1;

  private static final int DQN_GEMMS_PER_UPDATE = 1 + 3;

  /**
   * An implementation, its thread count, and the fraction of inputs that are 0, as after a ReLU.
   */
  public enum Variant {
    OPENBLAS("OpenBLAS, 1 thread", 1, 0),
    OPENBLAS_PARALLEL("OpenBLAS, 2 threads", 2, 0),
    LEARNER_DENSE("The learner's kernel, 1 thread", 1, 0),
    LEARNER_SPARSE("The same, with half the inputs zero", 1, 0.5);

    private final String title;
    private final int threadCount;
    private final double zeroFraction;

    Variant(String title, int threadCount, double zeroFraction) {
      this.title = title;
      this.threadCount = threadCount;
      this.zeroFraction = zeroFraction;
    }
  }

  @Param Variant variant = Variant.OPENBLAS;

  @SuppressWarnings("NullAway.Init") // Set by prepareProduct.
  private Runnable product;

  public static void run(BenchmarkContext context) throws RunnerException {
    JmhRunner.runClass(
        context,
        GemmBoundBenchmark.class,
        "variant",
        (variant, rate) -> {
          String subject = Variant.valueOf(variant).title;
          context
              .results()
              .recordValue(subject, "Matrix products", "GFLOP/s", rate * GEMM_GIGAFLOP)
              .recordValue(subject, "SAC", "updates/s", rate / SAC_GEMMS_PER_UPDATE)
              .recordValue(subject, "DQN 256×256", "updates/s", rate / DQN_GEMMS_PER_UPDATE);
        });
  }

  @Setup
  public void prepareProduct() {
    float[] inputValues = createRandomMatrix(variant.zeroFraction);
    FloatBuffer weightValues = copyToDirectBuffer(createRandomMatrix(0));
    if (variant == Variant.OPENBLAS || variant == Variant.OPENBLAS_PARALLEL) {
      Blas.setThreadCount(variant.threadCount);
      FloatBuffer input = copyToDirectBuffer(inputValues);
      FloatBuffer output = copyToDirectBuffer(inputValues);
      product =
          () ->
              Blas.multiplyMatrices(
                  MATRIX_SIZE, MATRIX_SIZE, MATRIX_SIZE, input, weightValues, 0, output);
    } else {
      Gemm.Weights weights =
          Gemm.createFastest().bindWeights(weightValues, MATRIX_SIZE, MATRIX_SIZE);
      weights.load(0, MATRIX_SIZE, false);
      Block input = new Block(inputValues, MATRIX_SIZE, MATRIX_SIZE);
      Block output = new Block(new float[inputValues.length], MATRIX_SIZE, MATRIX_SIZE);
      product = () -> weights.addForward(input, output.clear());
    }
  }

  @Benchmark
  public void multiplyMatrices() {
    product.run();
  }

  private static float[] createRandomMatrix(double zeroFraction) {
    SplittableRandom random = new SplittableRandom(0);
    float[] matrix = new float[MATRIX_SIZE * MATRIX_SIZE];
    for (int i = 0; i < matrix.length; i++) {
      matrix[i] = random.nextDouble() < zeroFraction ? 0 : random.nextFloat();
    }
    return matrix;
  }

  private static FloatBuffer copyToDirectBuffer(float[] values) {
    return ScratchAllocator.allocateDirect(values.length).asFloatBuffer().put(values).flip();
  }
}
