package dev.freshet.recordings.dataset;

import dev.freshet.schemas.chunk.StepSource;
import java.util.List;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * A reused buffer for one step. A reader overwrites the fields that its dataset has, and leaves the
 * others alone; it need not validate values. Only readers write to it.
 *
 * <p>A change of {@link #episode} or an end flag starts a new episode. Episodes may be interleaved
 * only if the dataset has both next observations and end flags.
 */
public final class DatasetRow {
  /** The observation parts to read. */
  public final List<ObservationPart> parts;

  /** For each of {@link #parts}, its elements as stored, in row-major order. */
  public final float[][] observation;

  public final float[][] nextObservation;

  /** The elements of all leaves of the action space, in order. */
  public final float[] action;

  /** The file that holds this row, for error messages; empty for the dataset's own path. */
  public String file = "";

  /** The episode's name. */
  public String episode = "";

  public double reward;
  public boolean terminated;
  public boolean truncated;
  public float logProb = Float.NaN;
  public OptionalLong version = OptionalLong.empty();
  public StepSource source = StepSource.POLICY;

  /** The indices of the actions allowed at the observation, or null for no mask. */
  public int @Nullable [] allowed;

  public int @Nullable [] nextAllowed;

  DatasetRow(List<ObservationPart> parts, int actionWidth) {
    this.parts = List.copyOf(parts);
    observation = allocateArrays(parts);
    nextObservation = allocateArrays(parts);
    action = new float[actionWidth];
  }

  /** Copies the next observation to the observation, for a format that stores each only once. */
  public void shiftNextObservation() {
    for (int i = 0; i < observation.length; i++) {
      System.arraycopy(nextObservation[i], 0, observation[i], 0, observation[i].length);
    }
  }

  private static float[][] allocateArrays(List<ObservationPart> parts) {
    return parts.stream().map(part -> new float[part.getElementCount()]).toArray(float[][]::new);
  }
}
