package dev.freshet.learning.compute.torch;

import static org.assertj.core.api.Assertions.assertThat;

import ai.djl.Device;
import ai.djl.ndarray.NDManager;
import dev.freshet.learning.compute.Devices;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class FeatureCacheTest {
  @Test
  void computesMissingRowsAloneAndEvictsLeastRecentlyUsed() {
    List<float[]> calls = new ArrayList<>();
    FeatureCache cache =
        new FeatureCache(
            2 * (FeatureCache.ENTRY_OVERHEAD_BYTES + Float.BYTES),
            inputs -> {
              calls.add(inputs.getFirst().toFloatArray());
              return inputs.getFirst().neg();
            });
    try (NDManager manager = Devices.createManager(Device.cpu())) {
      float[] features =
          cache
              .getFeatures(List.of(manager.create(new float[] {1, 2, 1, 3, 1, 2}).reshape(-1, 1)))
              .toFloatArray();

      assertThat(features).containsExactly(-1, -2, -1, -3, -1, -2);
      assertThat(calls.toArray(float[][]::new)).isDeepEqualTo(new float[][] {{1}, {2}, {3}, {2}});
    }
  }
}
