package dev.freshet.learning.algorithms;

import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;

/** An algorithm from a user's jar, which {@link ServiceLoader} finds. */
public interface AlgorithmPlugin {
  /** Returns the value of {@code algorithm.name} that selects this algorithm. */
  String name();

  /**
   * Reads and validates the algorithm's settings.
   *
   * @param section the keys under {@code algorithm}; a key that is not read is reported as unknown
   * @param spaces the observation and action spaces
   */
  Algorithm read(Section section, Spaces spaces);
}
