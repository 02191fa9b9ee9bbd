package dev.freshet.serving;

/** The inference server is at capacity. The request can be retried. */
public final class BusyException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  BusyException(String message) {
    super(message);
  }
}
