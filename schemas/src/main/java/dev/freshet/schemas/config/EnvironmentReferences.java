package dev.freshet.schemas.config;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import dev.freshet.schemas.InputException;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * References to environment variables, written {@code ${env:NAME}}. They are stored as written, and
 * resolved only by the process that uses the value, so that secrets stay out of files and records.
 */
public final class EnvironmentReferences {
  private static final Pattern REFERENCE = Pattern.compile("\\$\\{env:(\\w+)}");

  private EnvironmentReferences() {}

  /** Returns a reference to {@code variable}. */
  public static String formatReference(String variable) {
    return "${env:" + variable + "}";
  }

  public static boolean containsReference(String text) {
    return REFERENCE.matcher(text).find();
  }

  /**
   * Replaces each reference in {@code text} with its variable's value.
   *
   * @param key the setting whose value {@code text} is, for error messages
   * @param environment the environment variables
   * @throws InputException if a variable is not set
   */
  public static String resolveText(String key, String text, Map<String, String> environment) {
    return replaceReferences(key, text, environment, UnaryOperator.identity());
  }

  /** Like {@link #resolveText}, for references within the strings of a JSON document. */
  static String resolveJson(String key, String json, Map<String, String> environment) {
    return replaceReferences(
        key,
        json,
        environment,
        value -> new String(JsonStringEncoder.getInstance().quoteAsString(value)));
  }

  private static String replaceReferences(
      String key, String text, Map<String, String> environment, UnaryOperator<String> escaper) {
    return REFERENCE
        .matcher(text)
        .replaceAll(reference -> {
          String value = environment.get(reference.group(1));
          if (value == null) {
            throw new InputException(
                "%s refers to environment variable %s, which is not set; set it for this process"
                    .formatted(key, reference.group(1)));
          }
          return Matcher.quoteReplacement(escaper.apply(value));
        });
  }
}
