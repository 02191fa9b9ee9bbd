package dev.freshet.learning.compute.torch;

import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * What the NVIDIA driver reports. DJL reports 0 GPUs for every failure, and this gives the cause.
 *
 * @param cudaVersion the newest CUDA that the driver supports, as 1000 * major + 10 * minor
 * @param status the {@code CUresult} of {@code cuInit}
 * @param deviceNames the name of each GPU that this process may use
 */
public record CudaDriver(int cudaVersion, int status, List<String> deviceNames) {
  /** The CUDA 12 libraries run on every driver that supports CUDA 12.0. */
  private static final int MIN_CUDA_VERSION = 12_000;

  private static final int CUDA_SUCCESS = 0;
  private static final int CUDA_ERROR_NO_DEVICE = 100;

  /** Queries the driver, or returns empty if none is installed. */
  public static Optional<CudaDriver> query() {
    NativeLibrary library;
    try {
      library = NativeLibrary.getInstance("libcuda.so.1");
    } catch (UnsatisfiedLinkError e) {
      return Optional.empty();
    }
    int[] version = {0};
    int[] deviceCount = {0};
    invokeFunction(library, "cuDriverGetVersion", version);
    int status = invokeFunction(library, "cuInit", 0);
    if (status == CUDA_SUCCESS) {
      invokeFunction(library, "cuDeviceGetCount", deviceCount);
    }
    List<String> deviceNames = new ArrayList<>();
    for (int index = 0; index < deviceCount[0]; index++) {
      int[] device = {0};
      byte[] name = new byte[256];
      invokeFunction(library, "cuDeviceGet", device, index);
      invokeFunction(library, "cuDeviceGetName", name, name.length, device[0]);
      deviceNames.add(Native.toString(name));
    }
    return Optional.of(new CudaDriver(version[0], status, List.copyOf(deviceNames)));
  }

  private static int invokeFunction(NativeLibrary library, String name, Object... arguments) {
    return library.getFunction(name).invokeInt(arguments);
  }

  /** Returns why the driver cannot run CUDA 12, with the remedy. Having no GPU is not a problem. */
  public Optional<String> findProblem() {
    if (status != CUDA_SUCCESS && status != CUDA_ERROR_NO_DEVICE) {
      return Optional.of(
          "the NVIDIA driver failed to initialize, with CUDA error "
              + status
              + "; check it with nvidia-smi, and reboot if it was just upgraded");
    }
    if (status == CUDA_SUCCESS && cudaVersion < MIN_CUDA_VERSION) {
      return Optional.of(
          "the NVIDIA driver supports CUDA "
              + formatCudaVersion()
              + ", and 12.0 or later is required; install driver 525 or later");
    }
    return Optional.empty();
  }

  public boolean hasUsableGpu() {
    return !deviceNames.isEmpty() && findProblem().isEmpty();
  }

  public String formatCudaVersion() {
    return cudaVersion / 1000 + "." + cudaVersion % 1000 / 10;
  }
}
