package dev.freshet.learning.compute.nn;

import static org.assertj.core.api.Assertions.assertThat;

import ai.djl.Device;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import dev.freshet.learning.compute.Devices;
import org.junit.jupiter.api.Test;

class LstmWeightLayoutTest {
  @Test
  void packsWeightsAndBothBiasesConsecutivelyInOneBuffer() {
    LstmSpec lstm = new LstmSpec(3, 2);
    try (NDManager manager = Devices.createManager(Device.cpu())) {
      NDList tensors =
          lstm.packWeights(
              manager.arange((float) lstm.getParameterCount()),
              manager.create(lstm.createForgetBias()));

      long firstAddress = getAddress(tensors.getFirst());
      assertThat(tensors)
          .map(tensor -> (getAddress(tensor) - firstAddress) / Float.BYTES)
          .containsExactly(0L, 24L, 40L, 48L);
      assertThat(tensors.getLast().toFloatArray()).containsExactly(0, 0, 1, 1, 0, 0, 0, 0);
    }
  }

  private static long getAddress(NDArray tensor) {
    return Pointer.nativeValue(Native.getDirectBufferPointer(tensor.toByteBuffer(true)));
  }
}
