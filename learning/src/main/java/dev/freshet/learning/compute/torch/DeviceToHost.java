package dev.freshet.learning.compute.torch;

import ai.djl.Device;
import ai.djl.ndarray.NDArray;
import java.util.function.Function;

/**
 * Copies tensors to the Java heap. DJL's own methods leak a manager and a tensor on each read from
 * a GPU.
 */
public final class DeviceToHost {
  private DeviceToHost() {}

  public static float[] readFloats(NDArray tensor) {
    return readTensor(tensor, NDArray::toFloatArray);
  }

  static long[] readLongs(NDArray tensor) {
    return readTensor(tensor, NDArray::toLongArray);
  }

  private static <T> T readTensor(NDArray tensor, Function<NDArray, T> reader) {
    if (!tensor.getDevice().isGpu()) {
      return reader.apply(tensor);
    }
    NDArray copy = tensor.toDevice(Device.cpu(), false);
    try {
      return reader.apply(copy);
    } finally {
      copy.getManager().close();
    }
  }
}
