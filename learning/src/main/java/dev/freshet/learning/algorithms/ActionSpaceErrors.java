package dev.freshet.learning.algorithms;

import dev.freshet.policy.action.MctsActionSelector;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.config.Section;

/** Creates the error of an algorithm that does not support a config's action space. */
public final class ActionSpaceErrors {
  private ActionSpaceErrors() {}

  /**
   * Returns an error for {@code algorithm.name} that names algorithms which accept {@code spaces}.
   *
   * @param requirement what {@code algorithmName} requires, such as "one discrete action"
   */
  public static InputException createError(
      Section section, String algorithmName, String requirement, Spaces spaces) {
    String alternatives =
        MctsActionSelector.isGameSpaces(spaces)
            ? "alphazero"
            : spaces.action() instanceof Space.Discrete ? "dqn" : "ppo or sac";
    return section.error(
        "name",
        "is %s, which requires %s; use %s for %s"
            .formatted(algorithmName, requirement, alternatives, spaces.action()));
  }
}
