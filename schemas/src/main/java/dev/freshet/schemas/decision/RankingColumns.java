package dev.freshet.schemas.decision;

import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.chunk.ColumnPacker;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Packs a ranking as the columns of a chunk with a step for each position. Thread-safe. */
public final class RankingColumns {
  private final List<Column> observationColumns;
  private final List<Column> stepColumns;

  /** Creates a packer for {@code spaces}, whose action is a {@link CandidateSpace}'s. */
  public RankingColumns(Spaces spaces) {
    observationColumns = spaces.observationColumns();
    stepColumns = new ArrayList<>(spaces.actionColumns());
    stepColumns.addAll(List.of(Column.REWARD, Column.LOG_PROB));
  }

  /**
   * Returns the columns of one ranking.
   *
   * @param indices for each position, the index of its candidate
   * @param probabilities for each position, the probability of its candidate
   * @param rewards for each position, its reward
   */
  public Map<Column, byte[]> packRanking(
      float[] context,
      float[][] candidates,
      int[] indices,
      double[] probabilities,
      float[] rewards) {
    int width = candidates[0].length;
    float[][] observations = new float[indices.length + 1][];
    Arrays.fill(observations, context);
    float[][] steps = new float[indices.length][];
    for (int position = 0; position < steps.length; position++) {
      float[] step = Arrays.copyOf(candidates[indices[position]], width + 3);
      step[width] = (float) position;
      step[width + 1] = rewards[position];
      step[width + 2] = (float) Math.log(probabilities[position]);
      steps[position] = step;
    }
    ByteBuffer list =
        ByteBuffer.allocate(candidates.length * width * Float.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    Arrays.stream(candidates).forEach(list.asFloatBuffer()::put);
    Map<Column, byte[]> columns =
        ColumnPacker.packRows(Column.OBSERVATION, observationColumns, observations);
    columns.putAll(ColumnPacker.packRows("a ranking", stepColumns, steps));
    columns.put(CandidateSpace.getListColumn(candidates.length, width), list.array());
    return columns;
  }
}
