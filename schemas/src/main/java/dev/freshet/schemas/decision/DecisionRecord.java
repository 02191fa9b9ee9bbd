package dev.freshet.schemas.decision;

import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Map;

/**
 * A bandit decision, encoded as a chunk with one step, or one for each position of a ranking. The
 * label is the decision id, the episode number is the time in epoch milliseconds, and the reward is
 * 0 until the join sets it.
 */
public record DecisionRecord(Chunk chunk) {
  /** Throws {@link InputException} unless {@code chunk} is a valid decision encoding. */
  public DecisionRecord {
    if ((chunk.steps() != 1
            && chunk.columns().keySet().stream().noneMatch(CandidateSpace::isListColumn))
        || chunk.label().isEmpty()
        || !chunk.ending().terminated()
        || chunk.episode() < 0) {
      throw new InputException(
          "a decision must be one step, or a ranking, that terminates, with its id as the label and its time as the episode");
    }
  }

  public static String validateId(String id) {
    if (id.isBlank() || id.length() > Chunk.MAX_NAME_LENGTH) {
      throw new InputException(
          "an id must have from 1 to "
              + Chunk.MAX_NAME_LENGTH
              + " characters, not "
              + InputException.quote(id));
    }
    return id;
  }

  public String getId() {
    return chunk.label().orElseThrow();
  }

  public long getTimestamp() {
    return chunk.episode();
  }

  /**
   * Returns a training chunk with one of {@code rewards} for each step, and {@code lag} as the
   * policy lag at decision time.
   */
  public Chunk toRewardedChunk(double[] rewards, long lag) {
    ByteBuffer rewardRows = allocateRows();
    ByteBuffer lagRows = allocateRows();
    for (double reward : rewards) {
      rewardRows.putFloat((float) reward);
      lagRows.putInt((int) Math.min(lag, (1 << 24) - 1));
    }
    return chunk.withColumns(
        Map.of(Column.REWARD, rewardRows.array(), Column.LAG, lagRows.array()));
  }

  private ByteBuffer allocateRows() {
    return ByteBuffer.allocate(4 * chunk.steps()).order(ByteOrder.LITTLE_ENDIAN);
  }
}
