package dev.freshet.recordings.numpy;

import dev.freshet.recordings.dataset.ArrayCursor;
import dev.freshet.recordings.dataset.DatasetRow;
import dev.freshet.recordings.dataset.DatasetSchema;
import dev.freshet.recordings.dataset.DatasetSchema.Field;
import dev.freshet.recordings.dataset.ObservationPart;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.ValueValidator;
import java.io.IOException;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The layout that {@code imitation.data.serialize} loads. The trajectories are concatenated, each
 * with one more observation than actions, and {@code indices} holds the steps that start the second
 * and later ones.
 */
final class ImitationLayout implements NpzLayout {
  private static final String OBSERVATIONS = "obs";
  private static final String ACTIONS = "acts";
  private static final String REWARDS = "rews";
  private static final String INDICES = "indices";
  private static final String TERMINAL = "terminal";

  static boolean matches(NpzArchive archive) {
    return archive.hasArray(ACTIONS);
  }

  @Override
  public DatasetSchema readSchema(NpzArchive archive) throws IOException {
    NpyHeader actions = archive.readHeader(ACTIONS);
    long episodeCount = archive.readHeader(INDICES).rowCount() + 1;
    archive.validateVector(INDICES, episodeCount - 1);
    archive.validateVector(TERMINAL, episodeCount);
    archive.validateRowCount(OBSERVATIONS, actions.rowCount() + episodeCount);
    Set<Field> fields = EnumSet.of(Field.NEXT_OBS, Field.END_FLAGS);
    if (archive.hasArray(REWARDS)) {
      archive.validateVector(REWARDS, actions.rowCount());
      fields.add(Field.REWARD);
    }
    return new DatasetSchema(
        List.of(
            NpzLayout.toObservationPart(ObservationPart.UNNAMED, archive.readHeader(OBSERVATIONS))),
        NpzLayout.toActionSpace(actions),
        fields);
  }

  @Override
  public RowSource openRows(NpzArchive archive, DatasetRow row) throws IOException {
    return new Rows(archive, row, findTimeLimit(archive, row));
  }

  /**
   * Returns the length of the episodes that reached a time limit, or 0. imitation marks every
   * complete episode as terminal, whatever ended it. So if all are terminal, a greatest length that
   * several share is the limit.
   */
  private static long findTimeLimit(NpzArchive archive, DatasetRow row) throws IOException {
    Episodes episodes = new Episodes(archive, row);
    long maxLength = 0;
    long longestCount = 0;
    while (episodes.readNextEpisode()) {
      if (!episodes.isTerminal) {
        return 0;
      }
      if (episodes.length > maxLength) {
        maxLength = episodes.length;
        longestCount = 0;
      }
      longestCount += episodes.length == maxLength ? 1 : 0;
    }
    return longestCount > 1 ? maxLength : 0;
  }

  /** Reads the length and the terminal flag of each episode, and names it in the row. */
  private static final class Episodes {
    private final DatasetRow row;
    private final ArrayCursor indices;
    private final ArrayCursor terminals;
    private final long episodeCount;
    private final long stepCount;
    private long episodesRead;
    private long endStep;
    private long length;
    private boolean isTerminal;

    Episodes(NpzArchive archive, DatasetRow row) throws IOException {
      this.row = row;
      indices = archive.openCursor(INDICES);
      terminals = archive.openCursor(TERMINAL);
      episodeCount = archive.readHeader(TERMINAL).rowCount();
      stepCount = archive.readHeader(ACTIONS).rowCount();
    }

    boolean readNextEpisode() throws IOException {
      if (episodesRead == episodeCount) {
        return false;
      }
      row.episode = Long.toString(episodesRead++);
      double end = episodesRead == episodeCount ? (double) stepCount : indices.readNumber();
      if (!(end > (double) endStep && end <= (double) stepCount && end == Math.rint(end))) {
        throw new InputException(
            "%s ends the episode at step %s; expected an integer above %d and at most %d"
                .formatted(
                    NpzArchive.describeArray(INDICES),
                    ValueValidator.formatNumber((float) end),
                    endStep,
                    stepCount));
      }
      length = (long) end - endStep;
      endStep += length;
      isTerminal = terminals.readFlag();
      return true;
    }
  }

  private static final class Rows implements RowSource {
    private final DatasetRow row;
    private final long timeLimit;
    private final Episodes episodes;
    private final ArrayCursor actions;
    private final @Nullable ArrayCursor observations;
    private final @Nullable ArrayCursor rewards;
    private long remainingSteps;

    Rows(NpzArchive archive, DatasetRow row, long timeLimit) throws IOException {
      this.row = row;
      this.timeLimit = timeLimit;
      episodes = new Episodes(archive, row);
      actions = archive.openCursor(ACTIONS);
      observations = row.parts.isEmpty() ? null : archive.openCursor(OBSERVATIONS);
      rewards = archive.hasArray(REWARDS) ? archive.openCursor(REWARDS) : null;
    }

    @Override
    public boolean readNextRow() throws IOException {
      if (remainingSteps == 0) {
        if (!episodes.readNextEpisode()) {
          return false;
        }
        remainingSteps = episodes.length;
        readNextObservation();
      }
      row.shiftNextObservation();
      readNextObservation();
      actions.readRow(row.action, 0);
      row.reward = rewards == null ? 0 : rewards.readNumber();
      boolean isLast = --remainingSteps == 0;
      row.terminated = isLast && episodes.isTerminal && episodes.length != timeLimit;
      row.truncated = isLast && !row.terminated;
      return true;
    }

    private void readNextObservation() throws IOException {
      if (observations != null) {
        observations.readRow(row.nextObservation[0], 0);
      }
    }
  }
}
