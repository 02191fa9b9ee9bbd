package dev.freshet.learning.compute.gemm;

import static org.bytedeco.openblas.global.openblas_nolapack.CblasNoTrans;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasRowMajor;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasTrans;
import static org.bytedeco.openblas.global.openblas_nolapack.blas_set_num_threads;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_sgemm;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_sgemv;

import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** Row-major matrix products on OpenBLAS. Each computes {@code c = product + beta * c}. */
public final class Blas {
  private static final Set<String> AVX_512_FLAGS =
      Set.of("avx512f", "avx512cd", "avx512bw", "avx512dq", "avx512vl");

  private static final String CORE_TYPE_VARIABLE = "OPENBLAS_CORETYPE";
  private static final String AVX_512_CORE_TYPE = "SkylakeX";

  /** Whether OpenBLAS has its small-matrix kernels, which pack neither operand. */
  private static final boolean HAS_SMALL_MATRIX_KERNELS =
      Platform.isLinux()
          && hasAvx512()
          && System.getenv()
              .getOrDefault(CORE_TYPE_VARIABLE, AVX_512_CORE_TYPE)
              .equalsIgnoreCase(AVX_512_CORE_TYPE);

  /**
   * The largest product that the small-matrix kernels accept, in multiplications and in output
   * elements.
   */
  private static final int SMALL_MATRIX_MAX_MULTIPLICATIONS = 1_000_000;

  private static final int SMALL_MATRIX_MAX_OUTPUT_SIZE = 1200;

  /** The size of the thread pool, or 0 until it is set. */
  private static volatile int threadCount;

  static {
    // OpenBLAS selects kernels by CPU model, and falls back to AVX2 on unknown models. A value that
    // the user has set is not overwritten.
    if (HAS_SMALL_MATRIX_KERNELS) {
      NativeLibrary.getInstance(Platform.C_LIBRARY_NAME)
          .getFunction("setenv")
          .invokeInt(new Object[] {CORE_TYPE_VARIABLE, AVX_512_CORE_TYPE, 0});
    }
  }

  private Blas() {}

  private static boolean hasAvx512() {
    try (Stream<String> lines = Files.lines(Path.of("/proc/cpuinfo"))) {
      return lines
          .filter(line -> line.startsWith("flags"))
          .limit(1)
          .anyMatch(line -> List.of(line.split(" ", -1)).containsAll(AVX_512_FLAGS));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Sets the size of OpenBLAS's thread pool, which the whole process shares. */
  public static void setThreadCount(int count) {
    threadCount = count;
    blas_set_num_threads(count);
  }

  static int getThreadCount() {
    return threadCount;
  }

  /** {@code a[m,k]} times the transpose of {@code b[n,k]}. */
  static void multiplyByTranspose(
      int m, int n, int k, FloatBuffer a, FloatBuffer b, float beta, FloatBuffer c) {
    if (n == 1) {
      cblas_sgemv(CblasRowMajor, CblasNoTrans, m, k, 1, a, k, b, 1, beta, c, 1);
    } else if (m == 1) {
      cblas_sgemv(CblasRowMajor, CblasNoTrans, n, k, 1, b, k, a, 1, beta, c, 1);
    } else {
      int blockWidth = getBlockWidth(m, n, k);
      for (int column = 0; column < n; column += blockWidth) {
        int width = Math.min(blockWidth, n - column);
        cblas_sgemm(
            CblasRowMajor,
            CblasNoTrans,
            CblasTrans,
            m,
            width,
            k,
            1,
            a,
            k,
            b.slice(column * k, width * k),
            k,
            beta,
            c.slice(column, m * n - column),
            n);
      }
    }
  }

  /**
   * Returns the number of output columns to compute in each call. With few rows, packing a large
   * {@code b} costs more than the product, so the product is split into blocks that fit the
   * small-matrix kernels.
   */
  private static int getBlockWidth(int m, int n, int k) {
    int smallBlockWidth =
        Math.min(SMALL_MATRIX_MAX_OUTPUT_SIZE / m, SMALL_MATRIX_MAX_MULTIPLICATIONS / m / k) & -4;
    return HAS_SMALL_MATRIX_KERNELS
            && threadCount == 1
            && m <= 64
            && (long) n * k >= 1 << 17
            && smallBlockWidth > 0
        ? smallBlockWidth
        : n;
  }

  /** {@code a[m,k]} times {@code b[k,n]}. */
  public static void multiplyMatrices(
      int m, int n, int k, FloatBuffer a, FloatBuffer b, float beta, FloatBuffer c) {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, a, k, b, n, beta, c, n);
  }

  /** The transpose of {@code a[k,m]} times {@code b[k,n]}. */
  static void multiplyTransposeBy(
      int m, int n, int k, FloatBuffer a, FloatBuffer b, float beta, FloatBuffer c) {
    if (m == 1) {
      cblas_sgemv(CblasRowMajor, CblasTrans, k, n, 1, b, n, a, 1, beta, c, 1);
    } else {
      cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, m, n, k, 1, a, m, b, n, beta, c, n);
    }
  }
}
