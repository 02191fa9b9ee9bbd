package dev.freshet.recordings.vw;

import dev.freshet.schemas.InputException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * One labeled decision of a log.
 *
 * @param id the event id, or empty
 * @param chosenIndex the index in {@code candidates} of the action that was taken
 */
record LoggedExample(
    String id,
    Features context,
    List<Features> candidates,
    int chosenIndex,
    double cost,
    double probability) {
  private static final int MAX_REPEATS = 1000;

  LoggedExample {
    if (chosenIndex < 0 || chosenIndex >= candidates.size()) {
      throw new InputException(
          "the chosen action has the index "
              + chosenIndex
              + ", and there are "
              + candidates.size()
              + " actions");
    }
    if (!Float.isFinite((float) cost)) {
      throw new InputException("the cost is " + cost + "; expected a finite number");
    }
    if (!(probability > 0 && probability <= 1 + 1e-6)) {
      throw new InputException(
          "the probability is " + probability + "; expected more than 0 and at most 1");
    }
  }

  /** The features of a context or an action. A value is a {@link String} or a {@link Double}. */
  record Features(Map<String, Object> values) {
    /** The name of a space's part must be printable ASCII. */
    private static final Pattern OTHER_CHARACTER = Pattern.compile("[^ -~]");

    Features() {
      this(new HashMap<>());
    }

    /** Adds a feature. A name that repeats gets the suffix ".2", ".3" and so on. */
    void addFeature(String namespace, String name, Object value) {
      String qualified =
          OTHER_CHARACTER
              .matcher(namespace.isEmpty() ? name : namespace + "." + name)
              .replaceAll(match -> "%" + Integer.toHexString(match.group().codePointAt(0)));
      String key = qualified;
      for (int count = 2; values.putIfAbsent(key, value) != null; count++) {
        if (count > MAX_REPEATS) {
          throw new InputException(
              "the feature "
                  + InputException.quote(qualified)
                  + " occurs more than "
                  + MAX_REPEATS
                  + " times");
        }
        key = qualified + "." + count;
      }
    }
  }
}
