package dev.freshet.schemas.state;

/** A component with checkpointed state, which it stores in sections with unique names. */
public interface Saveable {
  /** Adds this component's sections to {@code snapshot}. */
  void saveState(Snapshot snapshot);

  /** Loads this component's sections from {@code snapshot}. Called once, on a new instance. */
  void restoreState(Snapshot snapshot);
}
