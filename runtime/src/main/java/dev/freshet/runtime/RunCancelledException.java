package dev.freshet.runtime;

import dev.freshet.client.FailureException;

/** An {@link OfflineRun} was cancelled before it had read all its input. It can be resumed. */
public final class RunCancelledException extends FailureException {
  private static final long serialVersionUID = 1;

  RunCancelledException(String message) {
    super(message);
  }
}
