package dev.freshet.client;

/**
 * Thrown to a flow-controlled actor when the learner has stopped. Its buffered steps are still
 * delivered.
 */
public final class RunEndedException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public RunEndedException(String policy) {
    super("the run of policy " + policy + " has ended");
  }
}
