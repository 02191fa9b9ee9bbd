package dev.freshet.learning.compute.torch;

import ai.djl.pytorch.jni.LibUtils;
import ai.djl.util.Utils;
import com.sun.jna.Library;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import com.sun.jna.Pointer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/** Chooses between the bundled libtorch for the CPU and a CUDA build, and configures the latter. */
public final class CudaLibraries {
  private static final String HOME_VARIABLE = "FRESHET_CUDA_HOME";
  private static final String LIBRARY_PATH_VARIABLE = "PYTORCH_LIBRARY_PATH";
  private static final String FLAVOR_VARIABLE = "PYTORCH_FLAVOR";

  /** DJL's only JNI library for CUDA. It links libtorch alone, so any CUDA 12 build matches it. */
  private static final String JNI_FLAVOR = "cu128";

  private static final int RTLD_LAZY = 1;

  private CudaLibraries() {}

  /**
   * Points DJL at the CUDA build if a GPU can use it. A {@code PYTORCH_LIBRARY_PATH} that the user
   * has set takes precedence. Call before the engine loads.
   */
  public static void selectLibtorch() {
    if (getSetting(LIBRARY_PATH_VARIABLE).isEmpty()) {
      findUsableDirectory(getSetting(HOME_VARIABLE), CudaDriver::query)
          .ifPresent(directory -> {
            System.setProperty(LIBRARY_PATH_VARIABLE, directory.toString());
            System.setProperty(FLAVOR_VARIABLE, JNI_FLAVOR);
          });
    }
    if (isSelected()) {
      // DJL counts GPUs through JNA, and reports 0 if JNA does not find the CUDA runtime.
      NativeLibrary.addSearchPath("cudart", getSetting(LIBRARY_PATH_VARIABLE));
    }
  }

  /** Returns whether DJL is set to load a CUDA build. */
  public static boolean isSelected() {
    return !getSetting(LIBRARY_PATH_VARIABLE).isEmpty()
        && getSetting(FLAVOR_VARIABLE).startsWith("cu");
  }

  /** Returns whether the engine has loaded a CUDA build. */
  public static boolean isLoaded() {
    return isInstalled(getLoadedDirectory());
  }

  static Optional<Path> findUsableDirectory(String home, Supplier<Optional<CudaDriver>> driver) {
    return isInstalled(home) && driver.get().filter(CudaDriver::hasUsableGpu).isPresent()
        ? Optional.of(Path.of(home).toAbsolutePath())
        : Optional.empty();
  }

  private static boolean isInstalled(String home) {
    return !home.isEmpty() && Files.isRegularFile(Path.of(home, "libtorch_cuda.so"));
  }

  private static String getSetting(String name) {
    return Utils.getEnvOrSystemProperty(name, "");
  }

  /** Returns why PyTorch may see fewer GPUs than expected, with the remedy. */
  public static String explainMissingGpu(Optional<CudaDriver> driver) {
    if (driver.isEmpty()) {
      return "no NVIDIA driver (libcuda.so.1) was found; install driver 525 or later, or give the"
          + " container a GPU";
    }
    Optional<String> problem = driver.get().findProblem();
    if (problem.isPresent()) {
      return problem.get();
    }
    if (driver.get().hasUsableGpu() && !isSelected()) {
      return "libtorch for CUDA is not loaded, and "
          + HOME_VARIABLE
          + " is \""
          + getSetting(HOME_VARIABLE)
          + "\"; set it to a directory that cuda/install has filled, or use the CUDA image";
    }
    return "the NVIDIA driver reports "
        + driver.get().deviceNames().size()
        + " GPUs; check CUDA_VISIBLE_DEVICES, and unset "
        + LIBRARY_PATH_VARIABLE
        + " if it is set";
  }

  /**
   * Makes cuDNN compute in float32, with deterministic algorithms. By default it rounds operands to
   * TF32's 10 mantissa bits, so the learner's outputs would differ from the actors'. DJL exposes
   * neither setting. Call after the engine has loaded.
   */
  public static void configureCudnn() {
    if (Platform.isLinux()) {
      setContextFlag("_ZN2at7Context17setAllowTF32CuDNNEb", false);
      setContextFlag("_ZN2at7Context21setDeterministicCuDNNEb", true);
    }
  }

  private static void setContextFlag(String setterSymbol, boolean value) {
    openLibtorch()
        .getFunction(setterSymbol)
        .invokeVoid(new Object[] {getGlobalContext(), (byte) (value ? 1 : 0)});
  }

  /** Returns {@code at::globalContext()}. */
  static Pointer getGlobalContext() {
    return openLibtorch().getFunction("_ZN2at13globalContextEv").invokePointer(new Object[0]);
  }

  static NativeLibrary openLibtorch() {
    // JNA's default, RTLD_GLOBAL, would expose libtorch's symbols to libraries that load later.
    return NativeLibrary.getInstance(
        Path.of(getLoadedDirectory(), "libtorch_cpu.so").toString(),
        Map.of(Library.OPTION_OPEN_FLAGS, RTLD_LAZY));
  }

  /** Returns the directory of the libtorch that the engine has loaded. */
  public static String getLoadedDirectory() {
    return LibUtils.getLibtorchPath();
  }
}
