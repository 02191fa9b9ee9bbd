package dev.freshet.learning.compute.gemm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.freshet.learning.compute.cpu.ScratchAllocator;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

@EnabledOnOs(OS.LINUX)
class VectorGemmTest {
  private final RandomGenerator random = new SplittableRandom(0);

  @BeforeEach
  void requireAvx2() throws IOException {
    assumeTrue(Files.readString(Path.of("/proc/cpuinfo")).contains(" avx2 "), "requires AVX2");
  }

  private Block generateBlock(int rowCount, int columnCount, double density) {
    float[] values = new float[rowCount * columnCount];
    for (int i = 0; i < values.length; i++) {
      values[i] = random.nextDouble() < density ? random.nextFloat(-1, 1) : 0;
    }
    return new Block(values, rowCount, columnCount);
  }

  private int generateSize() {
    return random.nextBoolean() ? 64 * random.nextInt(1, 6) : random.nextInt(1, 300);
  }

  /** Returns {@code c + a * b}, with the terms added in order. Each operand may be transposed. */
  private static float[] addInOrder(
      Block c, Block a, boolean isATransposed, Block b, boolean isBTransposed) {
    float[] sums = c.data().clone();
    int depth = isATransposed ? a.rowCount() : a.columnCount();
    for (int i = 0; i < sums.length; i++) {
      int row = i / c.stride();
      int column = i % c.stride();
      for (int k = 0; k < depth; k++) {
        float left = a.data()[isATransposed ? k * a.stride() + row : row * a.stride() + k];
        float right = b.data()[isBTransposed ? column * b.stride() + k : k * b.stride() + column];
        sums[i] = Math.fma(left, right, sums[i]);
      }
    }
    return sums;
  }

  @Test
  void isSelectedWithLauncherOptions() {
    assertThat(Gemm.createFastest()).isInstanceOf(VectorGemm.class);
  }

  @Test
  void equalsSequentialSumAtAnyShapeAndDensity() {
    Gemm gemm = Gemm.createFastest();
    for (int trial = 0; trial < 30; trial++) {
      double density = new double[] {0.01, 0.2, 1}[trial % 3];
      Block x = generateBlock(generateSize(), generateSize(), density);
      Block dy = generateBlock(x.rowCount(), generateSize(), density);
      Block w = generateBlock(dy.columnCount(), x.columnCount(), 1);
      Gemm.Weights weights =
          gemm.bindWeights(
              ScratchAllocator.allocateDirect(w.getEnd()).asFloatBuffer().put(w.data()),
              w.rowCount(),
              w.columnCount());
      weights.load(0, w.rowCount(), true);

      Block y = generateBlock(dy.rowCount(), dy.columnCount(), 1);
      float[] expected = addInOrder(y, x, false, w, true);
      weights.addForward(x, y);
      assertThat(y.data()).isEqualTo(expected);

      Block dx = generateBlock(x.rowCount(), x.columnCount(), 1);
      expected = addInOrder(dx, dy, false, w, false);
      weights.addBackward(dy, dx);
      assertThat(dx.data()).isEqualTo(expected);

      expected = addInOrder(w, dy, true, x, false);
      gemm.addWeightGradient(dy, x, w);
      assertThat(w.data()).isEqualTo(expected);
    }
  }
}
