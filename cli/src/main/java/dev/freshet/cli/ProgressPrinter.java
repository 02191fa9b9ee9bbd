package dev.freshet.cli;

import java.io.PrintWriter;
import java.util.Locale;
import java.util.function.LongConsumer;

/**
 * Prints a status line and messages to stderr. On a terminal the status line is redrawn in place;
 * otherwise it is printed at most every two seconds. Thread-safe.
 */
public final class ProgressPrinter implements AutoCloseable {
  /** The launcher sets this property, because Java cannot detect whether stderr is a terminal. */
  private static final boolean IS_TERMINAL = Boolean.getBoolean("freshet.terminal");

  private static final long REFRESH_INTERVAL_NANOS = IS_TERMINAL ? 200_000_000 : 2_000_000_000;
  private static final String ERASE_LINE = "\r\033[K";

  /**
   * Disables line wrapping, because {@link #ERASE_LINE} erases only the last row of a wrapped line.
   */
  private static final String WRAP_OFF = "\033[?7l";

  private static final String WRAP_ON = "\033[?7h";

  private final PrintWriter err;
  private long nextRefreshNanos = System.nanoTime();
  private String lastStatus = "";

  public ProgressPrinter(PrintWriter err) {
    this.err = err;
  }

  /** Prints {@code status} if it has changed and the refresh interval has passed. */
  public synchronized void printStatus(String status) {
    if (System.nanoTime() >= nextRefreshNanos && !status.equals(lastStatus)) {
      nextRefreshNanos = System.nanoTime() + REFRESH_INTERVAL_NANOS;
      lastStatus = status;
      err.print(
          IS_TERMINAL ? ERASE_LINE + WRAP_OFF + status + WRAP_ON : status + System.lineSeparator());
      err.flush();
    }
  }

  /** Prints a line that the next status does not overwrite. */
  public synchronized void printMessage(String message) {
    eraseStatus();
    err.println(message);
  }

  public void printWarning(String warning) {
    printMessage("warning: " + warning);
  }

  /**
   * Returns a handler that prints a status such as "checking 1,000 steps". It prints nothing until
   * one refresh interval after its first call, so short operations have no output.
   */
  public LongConsumer createStepCounter(String activity) {
    return new LongConsumer() {
      private long nextPrintNanos;
      private boolean started;

      @Override
      public void accept(long stepCount) {
        long now = System.nanoTime();
        if (started && now - nextPrintNanos < 0) {
          return;
        }
        if (started) {
          printStatus(String.format(Locale.ROOT, "%s %,d steps", activity, stepCount));
        }
        started = true;
        nextPrintNanos = System.nanoTime() + REFRESH_INTERVAL_NANOS;
      }
    };
  }

  private synchronized void eraseStatus() {
    if (IS_TERMINAL) {
      lastStatus = "";
      err.print(ERASE_LINE);
      err.flush();
    }
  }

  @Override
  public void close() {
    eraseStatus();
  }
}
