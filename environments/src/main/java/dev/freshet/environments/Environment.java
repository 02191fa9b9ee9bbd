package dev.freshet.environments;

import dev.freshet.schemas.Spaces;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** A simulated environment with a Gymnasium-style interface. Not thread-safe. */
public interface Environment extends AutoCloseable {
  /**
   * The result of one action.
   *
   * @param observation the next observation, flattened
   * @param terminated whether the episode reached a terminal state
   * @param truncated whether the episode ended without a terminal state, as at a time limit
   * @param executed the action that an intervention substituted, or null
   */
  record Step(
      float[] observation,
      double reward,
      boolean terminated,
      boolean truncated,
      float @Nullable [] executed) {
    public Step(float[] observation, double reward, boolean terminated, boolean truncated) {
      this(observation, reward, terminated, truncated, null);
    }

    public boolean endsEpisode() {
      return terminated || truncated;
    }
  }

  /** Returns the observation and action spaces. */
  Spaces spaces();

  /**
   * Starts an episode and returns its first observation.
   *
   * @param random the source of the episode's randomness
   */
  float[] reset(RandomGenerator random);

  /**
   * Advances the episode by one step.
   *
   * @param action the flat action; for a discrete space, one element that holds the action index
   */
  Step step(float[] action);

  /**
   * Returns the indices of the discrete actions that are allowed at the latest observation, or null
   * if all are allowed. It may be empty only after an episode's last step. The caller retains the
   * array, so do not modify it afterwards.
   */
  default int @Nullable [] getAllowedActions() {
    return null;
  }

  /**
   * Returns the raw return of the episode that the latest step ended, if the rewards were
   * transformed and their sum should not be reported.
   */
  default OptionalDouble getEpisodeReturn() {
    return OptionalDouble.empty();
  }

  /**
   * Returns values of the episode that the latest step ended, such as {@code is_success}. The
   * learner reports the means of its booleans and numbers as metrics.
   */
  default Map<String, ?> getEpisodeInfo() {
    return Map.of();
  }

  @Override
  default void close() {}
}
