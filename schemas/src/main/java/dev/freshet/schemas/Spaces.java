package dev.freshet.schemas;

import dev.freshet.schemas.chunk.Column;
import java.io.Serializable;
import java.util.List;

/**
 * The observation and action spaces of a policy or an environment. Component names are persisted in
 * policy files.
 */
public record Spaces(Space observation, Space action) implements Serializable {
  /** Returns the observation columns, which have one more row than their chunk has steps. */
  public List<Column> observationColumns() {
    return observation.columns(Column.OBSERVATION);
  }

  public List<Column> actionColumns() {
    return action.columns(Column.ACTION);
  }

  @Override
  public String toString() {
    return "observation " + observation + " and action " + action;
  }
}
