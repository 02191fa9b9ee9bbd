package dev.freshet.policy.estimation;

import dev.freshet.policy.ranking.Ranker;
import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.chunk.ColumnPacker;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;

/** Converts the chunk of a ranking to the input of an {@link OffPolicyEstimator}. */
public final class LoggedRankingReader {
  private final List<Column> observationColumns;
  private final List<Column> actionColumns;
  private final FeatureHasher contextHasher;
  private final FeatureHasher candidateHasher;

  public LoggedRankingReader(Spaces spaces, CandidateSpace candidateSpace) {
    observationColumns = spaces.observationColumns();
    actionColumns = spaces.actionColumns();
    contextHasher = new FeatureHasher("context", spaces.observation());
    candidateHasher = new FeatureHasher("action", candidateSpace.features());
  }

  /**
   * Returns the positions of a valid {@code chunk}.
   *
   * @param target the policy to evaluate; if empty, every order is equally likely
   * @param explores whether {@code target} uses its exploration
   * @throws InputException with a message whose subject is the decision, if it is incomplete
   */
  public List<LoggedPosition> readPositions(
      Chunk chunk, Optional<Ranker> target, boolean explores) {
    float[][] candidates =
        CandidateSpace.readCandidates(chunk)
            .orElseThrow(() ->
                new InputException(
                    "has no list of candidates, which an export keeps only in an .avro file"));
    if (!chunk.columns().containsKey(Column.LOG_PROB)) {
      throw new InputException("has no probability");
    }
    Map<Column, ByteBuffer> rows = new HashMap<>();
    chunk.columns().keySet().forEach(column -> rows.put(column, chunk.getColumnBuffer(column)));
    float[] context = ColumnPacker.unpackRow(observationColumns, rows::get);
    SparseFeatures contextFeatures = contextHasher.hashValue(context);
    Optional<Ranker.Scores> scores =
        target.map(ranker -> ranker.scoreCandidates(context, candidates));
    boolean[] placed = new boolean[candidates.length];
    List<LoggedPosition> positions = new ArrayList<>();
    for (int position = 0; position < chunk.steps(); position++) {
      int index =
          findCandidate(candidates, placed, ColumnPacker.unpackRow(actionColumns, rows::get));
      int remainingCount = candidates.length - position;
      positions.add(
          new LoggedPosition(
              index,
              Math.exp(chunk.getColumnBuffer(Column.LOG_PROB).getFloat(position * Float.BYTES)),
              chunk.getColumnBuffer(Column.REWARD).getFloat(position * Float.BYTES),
              scores
                  .map(present -> present.computeProbabilities(explores))
                  .orElseGet(() ->
                      IntStream.range(0, placed.length)
                          .mapToDouble(i -> placed[i] ? 0 : 1.0 / remainingCount)
                          .toArray()),
              i -> contextFeatures.crossWith(candidateHasher.hashValue(candidates[i])),
              positions.isEmpty() ? 1 : positions.getLast().getImportanceWeight()));
      placed[index] = true;
      scores.ifPresent(present -> present.placeCandidate(index));
    }
    return positions;
  }

  /** Candidates with equal features have equal probabilities, so any of them will do. */
  private static int findCandidate(float[][] candidates, boolean[] placed, float[] action) {
    float[] features = Arrays.copyOf(action, action.length - 1);
    return IntStream.range(0, candidates.length)
        .filter(i -> !placed[i] && Arrays.equals(candidates[i], features))
        .findFirst()
        .orElseThrow(() -> new InputException("has an action that is not among its candidates"));
  }
}
