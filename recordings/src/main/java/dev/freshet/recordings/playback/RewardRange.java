package dev.freshet.recordings.playback;

import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import java.io.Serializable;
import java.nio.ByteBuffer;

/** The smallest interval that contains 0 and every finite reward of an input. */
public record RewardRange(double min, double max) implements Serializable {
  static final RewardRange ZERO = new RewardRange(0, 0);

  /** Returns this range, extended to the rewards of {@code chunk}, which need not be valid. */
  RewardRange includeRewards(Chunk chunk) {
    if (!chunk.columns().containsKey(Column.REWARD)) {
      return this;
    }
    double newMin = min;
    double newMax = max;
    for (ByteBuffer rows = chunk.getColumnBuffer(Column.REWARD);
        rows.remaining() >= Float.BYTES; ) {
      float reward = rows.getFloat();
      if (Float.isFinite(reward)) {
        newMin = Math.min(newMin, reward);
        newMax = Math.max(newMax, reward);
      }
    }
    return new RewardRange(newMin, newMax);
  }
}
