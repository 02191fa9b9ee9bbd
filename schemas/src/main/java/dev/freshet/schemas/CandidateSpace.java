package dev.freshet.schemas;

import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.wire.ElementType;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The action space of a policy that ranks candidates. A ranking is an episode with a step for each
 * position. A step's action is the features of the candidate that was placed, and then its
 * position.
 *
 * @param features the space of one candidate
 */
public record CandidateSpace(Space features) {
  public static final int MAX_CANDIDATES = 10_000;
  public static final int MAX_POSITIONS = 100;

  /**
   * The limit on the elements of one decision's candidates, which bounds the size of its record.
   */
  public static final int MAX_ELEMENTS = 1 << 17;

  /** The name of the features in an action and a config, and of the column of all candidates. */
  public static final String NAME = "candidates";

  private static final String POSITION_NAME = "position";

  /** No other action space has a leaf of this type. */
  private static final Space POSITION = new Space.Integers(List.of(), ElementType.INT32);

  /**
   * Returns the candidate space whose {@link #toActionSpace} is {@code action}, if there is one.
   */
  public static Optional<CandidateSpace> fromActionSpace(Space action) {
    return action instanceof Space.Parts(Map<String, Space> parts)
            && parts.size() == 2
            && POSITION.equals(parts.get(POSITION_NAME))
        ? Optional.ofNullable(parts.get(NAME)).map(CandidateSpace::new)
        : Optional.empty();
  }

  public Space toActionSpace() {
    return new Space.Parts(Map.of(NAME, features, POSITION_NAME, POSITION));
  }

  /**
   * Returns the column whose single row has the flat features of each of a decision's candidates.
   */
  public static Column getListColumn(int candidateCount, int width) {
    return new Column(NAME, ElementType.FLOAT32, List.of(candidateCount, width));
  }

  public static boolean isListColumn(Column column) {
    return column.name().equals(NAME);
  }

  /** Returns the flat candidates of a valid {@code chunk}, if it has them. */
  public static Optional<float[][]> readCandidates(Chunk chunk) {
    return chunk.columns().keySet().stream()
        .filter(CandidateSpace::isListColumn)
        .findFirst()
        .map(column -> {
          float[][] candidates = new float[column.shape().get(0)][column.shape().get(1)];
          FloatBuffer values = chunk.getColumnBuffer(column).asFloatBuffer();
          for (float[] candidate : candidates) {
            values.get(candidate);
          }
          return candidates;
        });
  }

  /**
   * Throws {@link InputException} unless a decision may rank {@code positionCount} of {@code
   * candidateCount} candidates, which have {@code width} elements each.
   */
  public static void validateCounts(int candidateCount, int width, int positionCount) {
    int maxCandidates = Math.min(MAX_CANDIDATES, MAX_ELEMENTS / width);
    if (candidateCount < 1 || candidateCount > maxCandidates) {
      throw new InputException(
          "there are " + candidateCount + " candidates; expected 1 to " + maxCandidates);
    }
    if (positionCount < 1 || positionCount > MAX_POSITIONS) {
      throw new InputException("invalid k=" + positionCount + "; expected 1 to " + MAX_POSITIONS);
    }
  }
}
