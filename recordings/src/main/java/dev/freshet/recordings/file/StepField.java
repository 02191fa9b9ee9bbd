package dev.freshet.recordings.file;

import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.StepSource;
import java.util.EnumSet;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The fields of a step in a text or Parquet recording, in column order. The constant names are
 * persisted as column names and JSON keys: do not rename them.
 */
public enum StepField {
  EPISODE,
  OBS,
  ACTION,
  REWARD,
  NEXT_OBS,
  TERMINATED,
  TRUNCATED,
  VERSION,
  LOG_PROB,
  INTERVENTION,
  DEMONSTRATION,
  ALLOWED,
  NEXT_ALLOWED;

  private static final Pattern NON_ALPHANUMERIC = Pattern.compile("[^a-z0-9]");
  private static final Pattern COLUMN_NAME = Pattern.compile("([a-z]+)(\\d{1,9})?");

  /**
   * One element of a field, which is one CSV column. A column name with no index means element 0.
   */
  record Element(StepField field, int index) {}

  /** Parses a column name, ignoring case, whitespace and punctuation. */
  static Optional<Element> parseColumnName(String column) {
    Matcher matcher = COLUMN_NAME.matcher(normalizeName(column));
    if (!matcher.matches()) {
      return Optional.empty();
    }
    boolean hasNoIndex = matcher.group(2) == null;
    int index = hasNoIndex ? 0 : Integer.parseInt(matcher.group(2));
    return Stream.of(values())
        .filter(field ->
            normalizeName(field.name()).equals(matcher.group(1))
                && (hasNoIndex || field.hasElements()))
        .findFirst()
        .map(field -> new Element(field, index));
  }

  private static String normalizeName(String name) {
    return NON_ALPHANUMERIC.matcher(name.toLowerCase(Locale.ROOT)).replaceAll("");
  }

  public boolean hasElements() {
    return this == OBS || this == ACTION || this == NEXT_OBS;
  }

  /** Returns the boolean field that marks steps from {@code source}. */
  public static Optional<StepField> fromSource(StepSource source) {
    return switch (source) {
      case POLICY -> Optional.empty();
      case INTERVENTION -> Optional.of(INTERVENTION);
      case DEMONSTRATION -> Optional.of(DEMONSTRATION);
    };
  }

  public static Set<StepField> getRequiredFields() {
    return EnumSet.range(EPISODE, TRUNCATED);
  }

  boolean isActionMask() {
    return this == ALLOWED || this == NEXT_ALLOWED;
  }

  boolean isOptional() {
    return compareTo(TRUNCATED) > 0;
  }

  /** Returns whether the field has indexed CSV columns, such as {@code obs_0}. */
  boolean isVector(Spaces spaces) {
    return hasElements() && !(getSpace(spaces) instanceof Space.Discrete);
  }

  int getSize(Spaces spaces) {
    return hasElements() ? getSpace(spaces).width() : 1;
  }

  Space getSpace(Spaces spaces) {
    return this == ACTION ? spaces.action() : spaces.observation();
  }

  public String getKey() {
    return name().toLowerCase(Locale.ROOT);
  }

  String getColumnName(Spaces spaces, int index) {
    return isVector(spaces) ? getKey() + "_" + index : getKey();
  }
}
