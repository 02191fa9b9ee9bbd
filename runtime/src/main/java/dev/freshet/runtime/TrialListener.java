package dev.freshet.runtime;

/**
 * Passes one trial's events to the listener of its sweep, one call at a time, and names the trial
 * in each message.
 */
record TrialListener(String trialName, RunListener delegate) implements RunListener {
  @Override
  public void onMessage(String message) {
    forwardCall(() -> delegate.onMessage(trialName + ": " + message));
  }

  @Override
  public void onWarning(String warning) {
    forwardCall(() -> delegate.onWarning(trialName + ": " + warning));
  }

  @Override
  public void onProgress(RunProgress progress) {
    forwardCall(() -> delegate.onProgress(progress));
  }

  @Override
  public void onLearnerFinished(RunProgress progress) {
    forwardCall(() -> delegate.onLearnerFinished(progress));
  }

  private void forwardCall(Runnable call) {
    synchronized (delegate) {
      call.run();
    }
  }
}
