package dev.freshet.recordings.file;

import java.util.regex.Pattern;

/** Reversibly escapes cells that a spreadsheet would evaluate as formulas. */
final class CsvFormulaEscaper {
  private static final Pattern FORMULA_PREFIX =
      Pattern.compile("(?!-\\d+$)[\\s\\p{Z}\\p{Cc}]*[-=+@'\\uFF1D\\uFF0B\\uFF0D\\uFF20]");

  private CsvFormulaEscaper() {}

  static String escape(String text) {
    return FORMULA_PREFIX.matcher(text).lookingAt() ? "'" + text : text;
  }

  static String unescape(String cell) {
    return cell.startsWith("'") && FORMULA_PREFIX.matcher(cell.substring(1)).lookingAt()
        ? cell.substring(1)
        : cell;
  }
}
