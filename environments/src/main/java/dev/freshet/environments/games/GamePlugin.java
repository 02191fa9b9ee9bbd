package dev.freshet.environments.games;

import dev.freshet.schemas.config.Section;

/** A user-defined game, discovered through {@link ServiceLoader}. */
public interface GamePlugin {
  /** Returns the name that selects this plugin in the {@code env} config key. */
  String name();

  /**
   * Returns the initial position.
   *
   * @param arguments the {@code env_args} section; a key that this method does not read is an error
   */
  Game start(Section arguments);
}
