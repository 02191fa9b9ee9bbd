package dev.freshet.environments;

import dev.freshet.schemas.config.Section;

/** A user-defined environment, discovered through {@link ServiceLoader}. */
public interface EnvironmentPlugin {
  /** Returns the name that selects this plugin in the {@code env} config key. */
  String name();

  /**
   * Creates an instance of the environment.
   *
   * @param arguments the {@code env_args} section; a key that this method does not read is an error
   */
  Environment create(Section arguments);
}
