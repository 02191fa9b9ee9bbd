package dev.freshet.learning.diagnostics;

import static dev.freshet.learning.diagnostics.CheckResult.createFailure;
import static dev.freshet.learning.diagnostics.CheckResult.createSuccess;

import dev.freshet.learning.LearnerConfig;
import dev.freshet.learning.compute.Devices;
import dev.freshet.learning.compute.gemm.Blas;
import dev.freshet.learning.compute.gemm.Gemm;
import dev.freshet.learning.compute.torch.CudaDriver;
import dev.freshet.learning.compute.torch.CudaLibraries;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.bytedeco.javacpp.Loader;
import org.bytedeco.openblas.global.openblas_nolapack;

/** Checks Java, the native libraries, the NVIDIA driver and each device. */
public final class Diagnostics {
  private static final String BLAS_REMEDY =
      "use a build of Freshet for this platform, and make ~/.javacpp writable and executable";
  private static final String LIBTORCH_REMEDY =
      "unset PYTORCH_LIBRARY_PATH, and make ~/.djl.ai writable and executable; libtorch for CUDA"
          + " needs glibc 2.35 or later, and an empty FRESHET_CUDA_HOME disables it";
  private static final String TRAINING_REMEDY =
      "set device to cpu, and report this output as a bug";

  private Diagnostics() {}

  /** Runs every check, except those that need a library that failed to load. */
  public static List<CheckResult> runChecks() {
    Optional<CudaDriver> driver = CudaDriver.query();
    CheckResult blas = runCheck("blas", BLAS_REMEDY, Diagnostics::describeBlas);
    CheckResult libtorch = runCheck("libtorch", LIBTORCH_REMEDY, () -> Devices.describeLibtorch());
    List<CheckResult> results =
        new ArrayList<>(List.of(describeJava(), blas, libtorch, checkDriver(driver)));
    if (blas.hasPassed() && libtorch.hasPassed()) {
      int gpuCount = Devices.getGpuCount();
      results.add(checkDevices(driver, gpuCount));
      // Two CPU replicas select the libtorch backend, which is the code that GPUs run.
      List<String> deviceLists =
          gpuCount == 0
              ? List.of("cpu, cpu")
              : IntStream.range(0, gpuCount).mapToObj(index -> "gpu:" + index).toList();
      deviceLists.forEach(devices -> results.addAll(checkAlgorithms(devices)));
    }
    return results;
  }

  /** Reports the description that {@code check} returns, or the root cause of its failure. */
  static CheckResult runCheck(String name, String remedy, Supplier<String> check) {
    try {
      return createSuccess(name, check.get());
    } catch (RuntimeException | LinkageError e) {
      Throwable rootCause = e;
      for (Throwable cause = e; cause != null; cause = cause.getCause()) {
        rootCause = cause;
      }
      return createFailure(
          name,
          rootCause.getMessage() == null ? rootCause.toString() : rootCause.getMessage(),
          remedy);
    }
  }

  private static CheckResult describeJava() {
    Runtime runtime = Runtime.getRuntime();
    return createSuccess(
        "java",
        Runtime.version()
            + " on "
            + System.getProperty("os.name")
            + " "
            + System.getProperty("os.arch")
            + ", "
            + runtime.availableProcessors()
            + " cores, "
            + (runtime.maxMemory() >> 20)
            + " MiB of heap");
  }

  private static String describeBlas() {
    Blas.setThreadCount(1);
    return "CPU kernels: "
        + Gemm.createFastest().getName()
        + "; OpenBLAS is loaded by "
        + Loader.load(openblas_nolapack.class);
  }

  static CheckResult checkDriver(Optional<CudaDriver> driver) {
    return driver
        .map(found ->
            new CheckResult(
                "driver",
                "NVIDIA, for CUDA "
                    + found.formatCudaVersion()
                    + ", with GPUs "
                    + found.deviceNames(),
                found.findProblem()))
        .orElse(createSuccess("driver", "no NVIDIA driver"));
  }

  static CheckResult checkDevices(Optional<CudaDriver> driver, int gpuCount) {
    String detail = "PyTorch sees " + gpuCount + " GPUs";
    return gpuCount < driver.map(found -> found.deviceNames().size()).orElse(0)
        ? createFailure("devices", detail, CudaLibraries.explainMissingGpu(driver))
        : createSuccess("devices", detail);
  }

  /**
   * Compares every built-in algorithm on {@code devices} with the CPU backend.
   *
   * @param devices device names, separated by commas
   */
  public static List<CheckResult> checkAlgorithms(String devices) {
    return BackendComparison.createConfigs().entrySet().stream()
        .map(entry ->
            checkTraining(
                entry.getKey() + " on " + devices, entry.getValue(), "device=[" + devices + "]"))
        .toList();
  }

  static CheckResult checkTraining(String name, LearnerConfig config, String... overrides) {
    return runCheck(
        name,
        TRAINING_REMEDY,
        () -> {
          List<String> differences = BackendComparison.compareTraining(config, overrides);
          if (!differences.isEmpty()) {
            throw new IllegalStateException(String.join("; ", differences));
          }
          return "weights and losses match the CPU backend's";
        });
  }
}
