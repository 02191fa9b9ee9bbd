package dev.freshet.recordings;

import java.io.Serializable;

/**
 * The half-open offset range [{@code from}, {@code to}) of a partition. The component names are
 * persisted in {@code source.json}.
 */
public record OffsetRange(int partition, long from, long to) implements Serializable {
  /** All rows of a file. */
  public static final OffsetRange ALL_ROWS = new OffsetRange(0, 0, Long.MAX_VALUE);

  public boolean contains(long offset) {
    return offset >= from && offset < to;
  }

  public OffsetRange clamp(long minOffset, long endOffset) {
    long start = Math.min(to, Math.max(from, minOffset));
    return new OffsetRange(partition, start, Math.max(start, Math.min(to, endOffset)));
  }
}
