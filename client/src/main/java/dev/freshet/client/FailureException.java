package dev.freshet.client;

/**
 * A failure of an external system, such as Kafka. The message is complete without a stack trace.
 */
public class FailureException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public FailureException(String message) {
    super(message);
  }

  public FailureException(String message, Throwable cause) {
    super(message, cause);
  }
}
