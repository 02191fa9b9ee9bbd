package dev.freshet.learning.compute;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;

/** Runs {@link DevicesTest} on a GPU, if one is available. */
class GpuTest {
  @BeforeEach
  void assumeGpuIsAvailable() {
    assumeTrue(Devices.resolveDevices(List.of("auto")).get(0).isGpu(), "PyTorch sees no GPU");
  }

  @Nested
  class SingleGpu extends DevicesTest {
    @Override
    String getDeviceNames() {
      return "gpu:0";
    }
  }

  /** Rows and gradients are copied between devices, as they are between two GPUs. */
  @Nested
  class GpuAndCpu extends DevicesTest {
    @Override
    String getDeviceNames() {
      return "gpu:0, cpu";
    }
  }
}
