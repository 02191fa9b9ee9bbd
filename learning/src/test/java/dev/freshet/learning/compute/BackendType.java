package dev.freshet.learning.compute;

import dev.freshet.learning.compute.backend.Backend;
import dev.freshet.learning.compute.backend.ThreadCounts;
import dev.freshet.learning.compute.cpu.CpuBackend;
import dev.freshet.learning.compute.torch.TorchBackend;
import java.util.List;

/** The backends that contract tests run against. All run on the CPU. */
public enum BackendType {
  /** Uses the Vector API if this JVM can. */
  CPU,
  CPU_BLAS,
  TORCH;

  public Backend createBackend(int threadCount) {
    return switch (this) {
      case CPU -> new CpuBackend(ThreadCounts.forTraining(threadCount));
      case CPU_BLAS -> new CpuBackend(new ThreadCounts(threadCount, 1, threadCount));
      case TORCH -> new TorchBackend(Devices.resolveDevices(List.of("cpu")), threadCount);
    };
  }
}
