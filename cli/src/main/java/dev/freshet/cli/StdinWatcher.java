package dev.freshet.cli;

import java.io.IOException;
import java.time.Duration;

/**
 * Ties this process to the parent that holds its stdin. Any input requests an orderly stop. The end
 * of the input means that the parent has died, so it also halts the process after a timeout.
 */
public final class StdinWatcher {
  private static final Duration EXIT_TIMEOUT = Duration.ofSeconds(10);

  private volatile Runnable stopAction = () -> System.exit(1);

  /** Starts the daemon thread that reads stdin. */
  public void start() {
    Thread.ofPlatform().daemon().name("freshet-stdin").start(this::watchInput);
  }

  /** Replaces the default stop action, which exits immediately. */
  public void setStopAction(Runnable stopAction) {
    this.stopAction = stopAction;
  }

  private void watchInput() {
    while (readByte()) {
      requestStop();
    }
    requestStop();
    try {
      Thread.sleep(EXIT_TIMEOUT);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    Runtime.getRuntime().halt(1);
  }

  /** Uses another thread, because the action may block. */
  private void requestStop() {
    Thread.ofPlatform().daemon().name("freshet-stop").start(stopAction);
  }

  /** Returns false at the end of the input. */
  private static boolean readByte() {
    try {
      return System.in.read() >= 0;
    } catch (IOException e) {
      return false;
    }
  }
}
