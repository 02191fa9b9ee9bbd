package dev.freshet.schemas;

import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;

/** Invalid input from a user or an actor. The message is complete without a stack trace. */
public final class InputException extends RuntimeException {
  private static final long serialVersionUID = 1L;
  private static final int MAX_QUOTE_LENGTH = 80;

  public InputException(String message) {
    super(message);
  }

  public InputException(String message, Throwable cause) {
    super(message, cause);
  }

  /** Creates an exception that names {@code file} and the reason that I/O on it failed. */
  public static InputException forFile(Path file, IOException cause) {
    String reason = cause instanceof FileSystemException e ? e.getReason() : cause.getMessage();
    if (cause instanceof NoSuchFileException) {
      reason = "no such file";
    } else if (cause instanceof AccessDeniedException) {
      reason = "permission denied";
    } else if (cause instanceof FileAlreadyExistsException) {
      reason = "file already exists";
    }
    return new InputException(file + ": " + reason, cause);
  }

  /**
   * Formats untrusted {@code text} for a message: quoted, truncated and without control characters.
   */
  public static String quote(String text) {
    String truncated =
        text.length() > MAX_QUOTE_LENGTH ? text.substring(0, MAX_QUOTE_LENGTH) + "..." : text;
    return '"' + stripControlCharacters(truncated) + '"';
  }

  /**
   * Replaces each control character in untrusted {@code text} with {@code ?}, so that it is safe to
   * print.
   */
  public static String stripControlCharacters(String text) {
    return text.replaceAll("\\p{Cc}", "?");
  }
}
