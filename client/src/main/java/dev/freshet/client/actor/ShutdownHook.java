package dev.freshet.client.actor;

/**
 * Tracks whether a client is open, and notifies it of JVM shutdown (exit, SIGINT, SIGTERM).
 * Shutdown does not close the client: hooks run concurrently, and the application's may still be
 * using it.
 */
public final class ShutdownHook implements AutoCloseable {
  private final Runnable onClose;
  private final Thread hookThread;
  private volatile boolean closed;

  /**
   * Registers the hook.
   *
   * @param onShutdown runs at JVM shutdown unless {@link #close} has completed, or now if shutdown
   *     has begun
   * @param onClose runs on the first {@link #close}
   */
  public ShutdownHook(Runnable onShutdown, Runnable onClose) {
    this.onClose = onClose;
    hookThread = new Thread(onShutdown, "freshet-exit");
    try {
      Runtime.getRuntime().addShutdownHook(hookThread);
    } catch (IllegalStateException e) {
      onShutdown.run();
    }
  }

  public void checkOpen() {
    if (closed) {
      throw new IllegalStateException("the client is closed");
    }
  }

  @Override
  public synchronized void close() {
    if (closed) {
      return;
    }
    closed = true;
    try {
      onClose.run();
    } finally {
      try {
        Runtime.getRuntime().removeShutdownHook(hookThread);
      } catch (IllegalStateException e) {
        // The JVM is already shutting down.
      }
    }
  }
}
