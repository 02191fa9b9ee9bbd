package dev.freshet.learning.compute.torch;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDScope;
import ai.djl.ndarray.types.Shape;
import dev.freshet.learning.compute.RowOps;
import dev.freshet.schemas.util.Sha256;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.function.Function;

/**
 * An LRU cache of a frozen function's output rows, keyed by the SHA-256 digest of each input row.
 *
 * <p>oneDNN's rounding depends on the batch size, so a missing row is always computed alone. Its
 * features then depend on neither the rest of its batch nor the contents of the cache, which need
 * not be checkpointed.
 */
final class FeatureCache {
  /** An upper bound on the heap size of a key, a map entry and an array header. */
  static final int ENTRY_OVERHEAD_BYTES = 256;

  private final long maxBytes;
  private final Function<List<NDArray>, NDArray> function;
  private final LinkedHashMap<String, float[]> rows = new LinkedHashMap<>(16, 0.75f, true);
  private final MessageDigest digest = Sha256.createDigest();

  FeatureCache(long maxBytes, Function<List<NDArray>, NDArray> function) {
    this.maxBytes = maxBytes;
    this.function = function;
  }

  /**
   * Returns the function's output for {@code inputs}, which are {@code [rows, size]} on the CPU.
   */
  NDArray getFeatures(List<NDArray> inputs) {
    int rowCount = Math.toIntExact(inputs.getFirst().getShape().get(0));
    float[] first = getRow(inputs, 0);
    float[] features = new float[rowCount * first.length];
    for (int row = 0; row < rowCount; row++) {
      float[] values = row == 0 ? first : getRow(inputs, row);
      System.arraycopy(values, 0, features, row * values.length, values.length);
    }
    return inputs.getFirst().getManager().create(features, new Shape(rowCount, first.length));
  }

  private float[] getRow(List<NDArray> inputs, int index) {
    NDScope scope = new NDScope();
    try (scope) {
      // The copy also makes a row's memory alignment independent of its index.
      List<NDArray> row =
          inputs.stream()
              .map(input -> RowOps.sliceRows(input, index, index + 1L).duplicate())
              .toList();
      row.forEach(input -> digest.update(input.toByteBuffer(true)));
      float[] values =
          rows.computeIfAbsent(
              HexFormat.of().formatHex(digest.digest()),
              unused -> function.apply(row).toFloatArray());
      if (rows.size() * (ENTRY_OVERHEAD_BYTES + (long) values.length * Float.BYTES) > maxBytes) {
        rows.pollFirstEntry();
      }
      return values;
    }
  }

  void clear() {
    rows.clear();
  }
}
