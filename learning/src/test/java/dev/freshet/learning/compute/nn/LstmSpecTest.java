package dev.freshet.learning.compute.nn;

import static org.assertj.core.api.Assertions.assertThat;

import ai.djl.Device;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import dev.freshet.learning.compute.Devices;
import org.junit.jupiter.api.Test;

class LstmSpecTest {
  @Test
  void splitsStatesIntoContiguousTensors() {
    try (NDManager manager = Devices.createManager(Device.cpu())) {
      NDList halves = LstmSpec.splitStates(manager.arange(8f).reshape(2, 4));
      // Flattening returns a view of a contiguous tensor, and a copy of a strided one.
      halves.forEach(half -> half.reshape(-1).addi(10));

      assertThat(halves.get(0).toFloatArray()).containsExactly(10, 11, 14, 15);
      assertThat(halves.get(1).toFloatArray()).containsExactly(12, 13, 16, 17);
    }
  }
}
