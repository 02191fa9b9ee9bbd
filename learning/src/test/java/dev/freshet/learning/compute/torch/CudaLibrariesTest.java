package dev.freshet.learning.compute.torch;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.learning.compute.Devices;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

class CudaLibrariesTest {
  @Test
  void selectsCudaBuildOnlyIfInstalledAndUsable(@TempDir Path directory) throws IOException {
    String home = directory.toString();
    Optional<CudaDriver> usable = Optional.of(new CudaDriver(12_000, 0, List.of("H100")));
    assertThat(CudaLibraries.findUsableDirectory(home, () -> usable)).isEmpty();
    Files.createFile(directory.resolve("libtorch_cuda.so"));
    assertThat(CudaLibraries.findUsableDirectory(home, () -> usable)).contains(directory);
    assertThat(CudaLibraries.findUsableDirectory(home, Optional::empty)).isEmpty();
    for (CudaDriver unusable :
        List.of(new CudaDriver(11_080, 0, List.of("T4")), new CudaDriver(12_080, 100, List.of()))) {
      assertThat(CudaLibraries.findUsableDirectory(home, () -> Optional.of(unusable))).isEmpty();
    }
  }

  /** The CPU build stores cuDNN's settings too. */
  @Test
  @EnabledOnOs(OS.LINUX)
  void disablesTf32AndNondeterministicAlgorithms() {
    Devices.getGpuCount();
    CudaLibraries.configureCudnn();
    assertThat(getContextFlag("_ZNK2at7Context14allowTF32CuDNNEv")).isZero();
    assertThat(getContextFlag("_ZNK2at7Context18deterministicCuDNNEv")).isOne();
  }

  private static byte getContextFlag(String getterSymbol) {
    return (Byte)
        CudaLibraries.openLibtorch()
            .getFunction(getterSymbol)
            .invoke(Byte.class, new Object[] {CudaLibraries.getGlobalContext()});
  }
}
