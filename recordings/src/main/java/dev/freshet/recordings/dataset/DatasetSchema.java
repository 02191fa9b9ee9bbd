package dev.freshet.recordings.dataset;

import dev.freshet.schemas.Space;
import java.util.List;
import java.util.Set;

/**
 * What each row of a dataset holds.
 *
 * @param observations every observation part that can be read
 * @param action the action space. Where the dataset declares none, it is a {@link Space.Array} for
 *     floats or a {@link Space.Integers} for integers, and the range is inferred from the actions.
 * @param fields the optional fields that the rows have
 */
public record DatasetSchema(List<ObservationPart> observations, Space action, Set<Field> fields) {
  /** A field that a dataset may lack. */
  public enum Field {
    /** Without it, every reward is 0, and only an algorithm that ignores rewards may read it. */
    REWARD,
    /**
     * Without it, a step's next observation is the next row's, and an episode's last step repeats
     * its own observation.
     */
    NEXT_OBS,
    /** {@code terminated} and {@code truncated}. Without them, every episode is truncated. */
    END_FLAGS
  }

  public DatasetSchema {
    observations = List.copyOf(observations);
    fields = Set.copyOf(fields);
  }

  /**
   * Returns whether an end flag with this name is also set at a time limit, as Stable-Baselines3's
   * is.
   */
  public static boolean isDoneFlag(String name) {
    return name.equalsIgnoreCase("done") || name.equalsIgnoreCase("dones");
  }

  public boolean hasField(Field field) {
    return fields.contains(field);
  }
}
