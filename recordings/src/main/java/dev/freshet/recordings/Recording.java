package dev.freshet.recordings;

import dev.freshet.schemas.purge.PurgeRule;
import java.io.Serializable;
import java.util.List;
import java.util.stream.Stream;

/** An immutable sequence of records, which can be read repeatedly. */
public interface Recording extends Serializable {
  /** Returns the name used in error messages and dead letters. */
  String name();

  /**
   * Opens a stream, which the caller must close. It throws {@link InputException} at invalid data.
   */
  Stream<StoredRecord> open();

  /** Returns the rules of the purges that {@code policy} has applied to these records so far. */
  default List<PurgeRule> readPurgeRules(String policy) {
    return List.of();
  }
}
