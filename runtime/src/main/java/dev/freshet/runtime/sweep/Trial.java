package dev.freshet.runtime.sweep;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.learning.LearnerConfig;

/**
 * One setting of a sweep with one seed.
 *
 * @param overrides the setting: the value of each key of the grid
 * @param config the config, whose {@code policy} is the trial's name
 */
public record Trial(ObjectNode overrides, LearnerConfig config) {
  /** Returns the name of the trial's policy and directory. */
  public String getName() {
    return config.general().policy();
  }

  /** Returns the trial's seed. */
  public long getSeed() {
    return config.general().seed();
  }
}
