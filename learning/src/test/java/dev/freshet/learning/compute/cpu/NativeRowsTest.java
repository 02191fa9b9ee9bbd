package dev.freshet.learning.compute.cpu;

import static org.assertj.core.api.Assertions.assertThat;

import ai.djl.Device;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import dev.freshet.learning.compute.Devices;
import org.junit.jupiter.api.Test;

class NativeRowsTest {
  @Test
  void readsAndWritesRowsAcrossSegments() {
    try (NDManager manager = Devices.createManager(Device.cpu())) {
      NDArray tensor = manager.zeros(new Shape(5, 2));
      NativeRows rows = new NativeRows(tensor, 5);
      for (int row = 0; row < 5; row++) {
        rows.writeRow(row, new float[] {2 * row, 2 * row + 1});
      }

      assertThat(tensor.toFloatArray()).containsExactly(0, 1, 2, 3, 4, 5, 6, 7, 8, 9);
      assertThat(rows.readRow(3, new ArrayPool())).startsWith(6, 7);
    }
  }
}
