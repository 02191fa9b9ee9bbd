package dev.freshet.learning.control;

import dev.freshet.schemas.state.Snapshot;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** A saved model version: its encoded policy file, and the state that a rollback restores. */
public record SavedModel(
    String name, long version, boolean periodic, byte[] policyBytes, Snapshot modelState) {
  /** The section of {@code modelState} that holds the log position. Persisted in checkpoints. */
  private static final String POSITION_SECTION = "log_position";

  /** Adds the offsets that {@link #findNextOffsets} returns to a model's state. */
  static void writeNextOffsets(Snapshot modelState, List<Long> nextOffsets) {
    modelState.writeSection(POSITION_SECTION, 1, out -> Snapshot.writeLongs(out, nextOffsets));
  }

  /**
   * Returns, by partition, the first offset that the learner had not processed at the time of the
   * save. It is empty for a save of the first release.
   */
  Optional<List<Long>> findNextOffsets() {
    if (!modelState.sections().containsKey(POSITION_SECTION)) {
      return Optional.empty();
    }
    List<Long> nextOffsets = new ArrayList<>();
    modelState.readSection(POSITION_SECTION, 1, in -> nextOffsets.addAll(Snapshot.readLongs(in)));
    return Optional.of(nextOffsets);
  }

  public SavedModel withName(String newName) {
    return new SavedModel(newName, version, periodic, policyBytes, modelState);
  }

  /** Writes the header to {@code out}, and the contents as sections under {@code prefix}. */
  public void writeTo(DataOutput out, Snapshot snapshot, String prefix) throws IOException {
    out.writeUTF(name);
    out.writeLong(version);
    out.writeBoolean(periodic);
    snapshot.sections().put(prefix + "/" + name, policyBytes);
    snapshot.putPrefixed(prefix + "/" + name + "/", modelState);
  }

  /** Reads what {@link #writeTo} stored. */
  public static SavedModel readFrom(DataInput in, Snapshot snapshot, String prefix)
      throws IOException {
    String name = in.readUTF();
    return new SavedModel(
        name,
        in.readLong(),
        in.readBoolean(),
        snapshot.getSection(prefix + "/" + name),
        snapshot.extractPrefixed(prefix + "/" + name + "/"));
  }
}
