package dev.freshet.runtime.storage;

import java.io.IOException;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Syncs a running broker's log periodically, on a background thread. */
final class LogSynchronizer implements AutoCloseable {
  /** Leaves half a second for the sync itself, so that no record stays unsynced for a second. */
  private static final long INTERVAL_MILLIS = 500;

  private final EmbeddedLog log;
  private final ScheduledExecutorService executor =
      Executors.newSingleThreadScheduledExecutor(
          Thread.ofPlatform().daemon().name("freshet-log-sync").factory());

  @SuppressWarnings("FutureReturnValueIgnored") // The task passes its failures to onFailure.
  LogSynchronizer(EmbeddedLog log, Consumer<Exception> onFailure) {
    this.log = log;
    executor.scheduleAtFixedRate(
        () -> {
          try {
            log.syncAppendedRecords();
          } catch (IOException | RuntimeException e) {
            onFailure.accept(e);
          }
        },
        0,
        INTERVAL_MILLIS,
        TimeUnit.MILLISECONDS);
  }

  /** Syncs the log a last time. Call after the broker has stopped. */
  @Override
  public void close() throws IOException {
    executor.close();
    log.syncStoppedLog();
  }
}
