package dev.freshet.runtime.remote;

import dev.freshet.client.FailureException;
import dev.freshet.schemas.InputException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Converts the stack trace of a remote job's failure, which Flink provides as text, to an
 * exception.
 */
final class RemoteFailures {
  private static final String CAUSE_PREFIX = "Caused by: ";

  /** Matches the exceptions whose messages are complete without a stack trace. */
  private static final Pattern FRESHET_EXCEPTION =
      Pattern.compile(
          "(%s|%s): (.*)"
              .formatted(
                  Pattern.quote(InputException.class.getName()),
                  Pattern.quote(FailureException.class.getName())));

  private RemoteFailures() {}

  /**
   * Returns the outermost {@link InputException} or {@link FailureException}, or else a failure
   * that names the root cause.
   */
  static RuntimeException translateStackTrace(String stackTrace) {
    Matcher matcher = FRESHET_EXCEPTION.matcher(stackTrace);
    if (matcher.find()) {
      String message = InputException.stripControlCharacters(matcher.group(2));
      return matcher.group(1).equals(InputException.class.getName())
          ? new InputException(message)
          : new FailureException(message);
    }
    String rootCause =
        stackTrace
            .lines()
            .filter(line -> line.startsWith(CAUSE_PREFIX))
            .reduce((_, inner) -> inner)
            .map(line -> line.substring(CAUSE_PREFIX.length()))
            .or(() -> stackTrace.lines().findFirst())
            .orElse("");
    return new FailureException(
        "the Flink job failed: " + InputException.stripControlCharacters(rootCause));
  }
}
