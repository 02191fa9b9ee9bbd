package dev.freshet.learning.outliers;

import dev.freshet.schemas.Space;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.wire.ElementType;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.stream.Stream;

/**
 * Tracks and limits the outliers of one observation leaf. Each element has its own bounds, except
 * in an image or a very wide leaf, whose elements form one group with shared bounds.
 */
final class LeafLimiter {
  private static final int MAX_UNGROUPED_ELEMENTS = 4096;

  private final Column column;
  private final int groupSize;
  private final ExtremeValues[] extremes;

  /** The groups that have an outlier. A batch is scanned only for these. */
  private final BitSet affectedGroups = new BitSet();

  /** The groups whose extremes may have changed since {@link #affectedGroups} was updated. */
  private final BitSet changedGroups = new BitSet();

  /** Receives a value that was an outlier on arrival. */
  interface OutlierListener {
    void onOutlier(int group, int row, float value);
  }

  LeafLimiter(Space.Leaf leaf) {
    column = leaf.column();
    int elementCount = column.getElementCount();
    boolean grouped =
        leaf.space().imageShape().isPresent() || elementCount > MAX_UNGROUPED_ELEMENTS;
    groupSize = grouped ? elementCount : 1;
    extremes =
        Stream.generate(ExtremeValues::new)
            .limit(elementCount / groupSize)
            .toArray(ExtremeValues[]::new);
  }

  /** Returns false for a leaf whose type keeps its values small. */
  static boolean canHaveOutliers(Space.Leaf leaf) {
    return leaf.column().type() != ElementType.UINT8 && !(leaf.space() instanceof Space.Discrete);
  }

  /**
   * Adds every observation of the chunk.
   *
   * @param continuesEpisode whether the first observation was also the previous chunk's last
   */
  void recordChunk(Chunk chunk, boolean continuesEpisode, OutlierListener listener) {
    ByteBuffer rows = chunk.getColumnBuffer(column);
    for (int row = 0; row <= chunk.steps(); row++) {
      boolean repeated = row == 0 && continuesEpisode;
      for (int group = 0; group < extremes.length; group++) {
        float min = column.readElement(rows);
        float max = min;
        for (int i = 1; i < groupSize; i++) {
          float value = column.readElement(rows);
          min = value < min ? value : min;
          max = value > max ? value : max;
        }
        recordValue(group, row, min, repeated, listener);
        if (max > min) {
          recordValue(group, row, max, repeated, listener);
        }
      }
    }
    updateAffectedGroups();
  }

  private void recordValue(
      int group, int row, float value, boolean repeated, OutlierListener listener) {
    ExtremeValues groupExtremes = extremes[group];
    // A repeated value must not count as a recurrence.
    if ((repeated && groupExtremes.spansValue(value)) || groupExtremes.addValue(value) == value) {
      return;
    }
    changedGroups.set(group);
    if (groupExtremes.isOutlier(value)) {
      listener.onOutlier(group, row, value);
    }
  }

  private void updateAffectedGroups() {
    for (int group = changedGroups.nextSetBit(0);
        group >= 0;
        group = changedGroups.nextSetBit(group + 1)) {
      affectedGroups.set(group, extremes[group].countOutliers() > 0);
    }
    changedGroups.clear();
  }

  /** Replaces each outlier in {@code rows} with the nearest value of its recurring range. */
  void limitRows(ByteBuffer rows, int rowCount) {
    boolean integers = column.type() == ElementType.INT32;
    for (int group = affectedGroups.nextSetBit(0);
        group >= 0;
        group = affectedGroups.nextSetBit(group + 1)) {
      for (int row = 0; row < rowCount; row++) {
        int start = (row * extremes.length + group) * groupSize * Float.BYTES;
        for (int offset = start; offset < start + groupSize * Float.BYTES; offset += Float.BYTES) {
          float value = integers ? (float) rows.getInt(offset) : rows.getFloat(offset);
          if (extremes[group].isOutlier(value)) {
            float limited = (float) extremes[group].clampToRange(value);
            rows.putInt(offset, integers ? (int) limited : Float.floatToRawIntBits(limited));
          }
        }
      }
    }
  }

  ExtremeValues getExtremes(int group) {
    return extremes[group];
  }

  Stream<ExtremeValues> getAffectedExtremes() {
    return affectedGroups.stream().mapToObj(this::getExtremes);
  }

  /** Returns the name of a group, such as {@code obs[3]}. */
  String formatName(int group) {
    return extremes.length == 1 ? column.name() : column.name() + "[" + group + "]";
  }

  void writeTo(DataOutput out) throws IOException {
    for (ExtremeValues groupExtremes : extremes) {
      groupExtremes.writeTo(out);
    }
  }

  void readFrom(DataInput in) throws IOException {
    for (ExtremeValues groupExtremes : extremes) {
      groupExtremes.readFrom(in);
    }
    changedGroups.set(0, extremes.length);
    updateAffectedGroups();
  }
}
