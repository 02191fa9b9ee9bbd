package dev.freshet.recordings.numpy;

import static java.util.Objects.requireNonNull;

import dev.freshet.recordings.dataset.ArrayCursor;
import dev.freshet.recordings.dataset.DatasetRow;
import dev.freshet.recordings.dataset.DatasetSchema;
import dev.freshet.recordings.dataset.DatasetSchema.Field;
import dev.freshet.recordings.dataset.ObservationPart;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The layout of D4RL's {@code get_dataset} and {@code qlearning_dataset}: every array has one row
 * for each step. The arrays {@code observations/KEY} hold an observation with named parts.
 */
final class D4rlLayout implements NpzLayout {
  private static final Map<String, String> DEFAULT_NAMES =
      Map.of(
          "obs", "observations",
          "action", "actions",
          "reward", "rewards",
          "next_obs", "next_observations",
          "terminated", "terminals",
          "truncated", "timeouts");

  /** By field, the name of its array. An optional field that the archive lacks has none. */
  private final Map<String, String> arrayNames = new HashMap<>();

  /** Creates the layout of {@code archive}, in which {@code fields} replaces default names. */
  D4rlLayout(NpzArchive archive, Map<String, List<String>> fields) {
    DEFAULT_NAMES.forEach((field, name) -> {
      if (field.equals("obs") || field.equals("action") || !listKeys(archive, name).isEmpty()) {
        arrayNames.put(field, name);
      }
    });
    fields.forEach((field, names) -> {
      if (names.size() != 1 || !DEFAULT_NAMES.containsKey(field)) {
        throw new InputException(
            "dataset.fields.%s is %s, but in a .npz file each field is one array, and the end flags separate the episodes"
                .formatted(field, names));
      }
      arrayNames.put(field, names.getFirst());
    });
  }

  /** Returns the keys of the observation parts under {@code name}. */
  private static List<String> listKeys(NpzArchive archive, String name) {
    return archive.hasArray(name)
        ? List.of(ObservationPart.UNNAMED)
        : archive.listArrays().stream()
            .filter(array -> array.startsWith(name + "/"))
            .map(array -> array.substring(name.length() + 1))
            .toList();
  }

  private String getArrayName(String field, String key) {
    return requireNonNull(arrayNames.get(field)) + (key.isEmpty() ? "" : "/" + key);
  }

  private String getArrayName(String field) {
    return getArrayName(field, ObservationPart.UNNAMED);
  }

  @Override
  public DatasetSchema readSchema(NpzArchive archive) throws IOException {
    NpyHeader actions = archive.readHeader(getArrayName("action"));
    List<String> keys = listKeys(archive, getArrayName("obs"));
    List<ObservationPart> parts = new ArrayList<>();
    for (String key : keys.isEmpty() ? List.of(ObservationPart.UNNAMED) : keys) {
      parts.add(readPart(archive, key, actions.rowCount()));
    }
    Set<Field> fields = EnumSet.noneOf(Field.class);
    if (arrayNames.containsKey("next_obs")) {
      fields.add(Field.NEXT_OBS);
    }
    for (String field : List.of("reward", "terminated", "truncated")) {
      if (arrayNames.containsKey(field)) {
        archive.validateVector(getArrayName(field), actions.rowCount());
        fields.add(field.equals("reward") ? Field.REWARD : Field.END_FLAGS);
      }
    }
    return new DatasetSchema(parts, NpzLayout.toActionSpace(actions), fields);
  }

  private ObservationPart readPart(NpzArchive archive, String key, long stepCount)
      throws IOException {
    archive.validateRowCount(getArrayName("obs", key), stepCount);
    NpyHeader header = archive.readHeader(getArrayName("obs", key));
    if (arrayNames.containsKey("next_obs")) {
      String nextName = getArrayName("next_obs", key);
      archive.validateRowCount(nextName, stepCount);
      List<Integer> nextShape = archive.readHeader(nextName).rowShape();
      if (!nextShape.equals(header.rowShape())) {
        throw new InputException(
            "%s has rows of shape %s; expected %s"
                .formatted(NpzArchive.describeArray(nextName), nextShape, header.rowShape()));
      }
    }
    return NpzLayout.toObservationPart(key, header);
  }

  @Override
  public RowSource openRows(NpzArchive archive, DatasetRow row) throws IOException {
    return new Rows(archive, row);
  }

  private final class Rows implements RowSource {
    private final DatasetRow row;
    private final List<ArrayCursor> observations = new ArrayList<>();
    private final List<ArrayCursor> nextObservations = new ArrayList<>();
    private final ArrayCursor actions;
    private final @Nullable ArrayCursor rewards;
    private final @Nullable ArrayCursor terminals;
    private final @Nullable ArrayCursor timeouts;
    private final boolean terminalsIncludeTimeouts;

    /** The observation of the row after the current one. */
    private final float[][] followingObservation;

    private long remainingSteps;
    private long episodeIndex;

    Rows(NpzArchive archive, DatasetRow row) throws IOException {
      this.row = row;
      for (ObservationPart part : row.parts) {
        observations.add(archive.openCursor(getArrayName("obs", part.key())));
        if (arrayNames.containsKey("next_obs")) {
          nextObservations.add(archive.openCursor(getArrayName("next_obs", part.key())));
        }
      }
      actions = archive.openCursor(getArrayName("action"));
      rewards = openOptionalCursor(archive, "reward");
      terminals = openOptionalCursor(archive, "terminated");
      timeouts = openOptionalCursor(archive, "truncated");
      terminalsIncludeTimeouts =
          timeouts != null && DatasetSchema.isDoneFlag(arrayNames.getOrDefault("terminated", ""));
      remainingSteps = archive.readHeader(getArrayName("action")).rowCount();
      followingObservation =
          Arrays.stream(row.observation).map(float[]::clone).toArray(float[][]::new);
      if (remainingSteps > 0) {
        readParts(observations, followingObservation);
      }
    }

    private @Nullable ArrayCursor openOptionalCursor(NpzArchive archive, String field)
        throws IOException {
      return arrayNames.containsKey(field) ? archive.openCursor(getArrayName(field)) : null;
    }

    @Override
    public boolean readNextRow() throws IOException {
      if (remainingSteps == 0) {
        return false;
      }
      if (row.terminated || row.truncated) {
        row.episode = Long.toString(++episodeIndex);
      }
      for (int i = 0; i < followingObservation.length; i++) {
        float[] part = followingObservation[i];
        System.arraycopy(part, 0, row.observation[i], 0, part.length);
      }
      boolean isLast = --remainingSteps == 0;
      if (!isLast) {
        readParts(observations, followingObservation);
      }
      readParts(nextObservations, row.nextObservation);
      actions.readRow(row.action, 0);
      row.reward = rewards == null ? 0 : rewards.readNumber();
      boolean isTerminal = terminals != null && terminals.readFlag();
      boolean isTimeout = timeouts == null ? isFollowedByReset() : timeouts.readFlag();
      row.terminated = isTerminal && !(terminalsIncludeTimeouts && isTimeout);
      row.truncated = !row.terminated && (isTimeout || isLast);
      return true;
    }

    /** {@code qlearning_dataset} omits the steps that time out, which leaves only this trace. */
    private boolean isFollowedByReset() {
      return !nextObservations.isEmpty()
          && !Arrays.deepEquals(row.nextObservation, followingObservation);
    }

    private static void readParts(List<ArrayCursor> cursors, float[][] target) throws IOException {
      for (int i = 0; i < cursors.size(); i++) {
        cursors.get(i).readRow(target[i], 0);
      }
    }
  }
}
