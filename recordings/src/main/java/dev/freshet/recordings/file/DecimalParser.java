package dev.freshet.recordings.file;

import com.fasterxml.jackson.core.io.NumberInput;
import dev.freshet.schemas.InputException;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Parses the numbers of one file, whose decimal separator may be a point or a comma. */
final class DecimalParser {
  /** A number whose separator could be either a decimal or a thousands separator. */
  private static final Pattern AMBIGUOUS = Pattern.compile("[+-]?[1-9]\\d{0,2}[.,]\\d{3}");

  private static final Pattern ZERO_FRACTION = Pattern.compile("(-?\\d+)[.,]0+");

  private final SeparatorUsage point = new SeparatorUsage();
  private final SeparatorUsage comma = new SeparatorUsage();

  private static final class SeparatorUsage {
    /**
     * Whether the separator has appeared in a position where it cannot be a thousands separator.
     */
    boolean usedAsDecimal;

    /** The error for the first ambiguous use of the separator. */
    @Nullable InputException ambiguityError;
  }

  /** Converts "7.0" to "7". Returns any other text unchanged. */
  static String stripZeroFraction(String text) {
    Matcher matcher = ZERO_FRACTION.matcher(text);
    return matcher.matches() && !AMBIGUOUS.matcher(text).matches() ? matcher.group(1) : text;
  }

  /**
   * Returns NaN if {@code text} is not a number. {@code errorFactory} creates the error that {@link
   * #checkUnambiguous} may throw.
   */
  float parseFloat(String text, Supplier<InputException> errorFactory) {
    int commaIndex = text.indexOf(',');
    int separatorIndex = commaIndex >= 0 ? commaIndex : text.indexOf('.');
    if (separatorIndex >= 0) {
      SeparatorUsage usage = commaIndex >= 0 ? comma : point;
      if (text.length() - separatorIndex != 4 || !AMBIGUOUS.matcher(text).matches()) {
        usage.usedAsDecimal = true;
      } else if (usage.ambiguityError == null) {
        usage.ambiguityError = errorFactory.get();
      }
    }
    try {
      // Java's float syntax would accept a type suffix, as in "1d".
      return Character.isLetter(text.charAt(text.length() - 1))
          ? Float.NaN
          : NumberInput.parseFloat(commaIndex >= 0 ? text.replace(',', '.') : text, true);
    } catch (NumberFormatException e) {
      return Float.NaN;
    }
  }

  /**
   * Throws unless the file's other numbers resolve every ambiguous separator. Call after the last
   * number.
   */
  void checkUnambiguous() {
    if (comma.ambiguityError != null && (!comma.usedAsDecimal || point.usedAsDecimal)) {
      throw comma.ambiguityError;
    }
    if (point.ambiguityError != null && comma.usedAsDecimal) {
      throw point.ambiguityError;
    }
  }
}
