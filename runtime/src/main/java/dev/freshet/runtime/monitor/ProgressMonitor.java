package dev.freshet.runtime.monitor;

import dev.freshet.client.admin.ProgressTracker;
import dev.freshet.runtime.embedded.MiniClusterJob;
import dev.freshet.runtime.storage.DiskSpaceGuard;
import dev.freshet.schemas.wire.Progress;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Predicate;

/**
 * Polls a job's progress, fails if the job or its disk does, and triggers the checkpoints that
 * command responses wait for.
 */
public final class ProgressMonitor {
  private static final Duration POLL_INTERVAL = Duration.ofMillis(50);

  private final ProgressTracker tracker;
  private final DiskSpaceGuard diskGuard;
  private final Consumer<Progress> progressHandler;

  /** {@code progressHandler} receives each polled report that does not end a wait. */
  public ProgressMonitor(
      ProgressTracker tracker, DiskSpaceGuard diskGuard, Consumer<Progress> progressHandler) {
    this.tracker = tracker;
    this.diskGuard = diskGuard;
    this.progressHandler = progressHandler;
  }

  /**
   * Blocks until the latest progress report satisfies {@code condition}, and returns that report.
   */
  public Progress waitUntil(MiniClusterJob job, Predicate<Progress> condition)
      throws InterruptedException {
    while (true) {
      diskGuard.checkFreeSpace();
      job.checkAlive();
      Optional<Progress> latest = tracker.getLatestProgress();
      if (latest.isPresent()) {
        Progress progress = latest.get();
        if (progress.getAwaitingCheckpoint()) {
          job.requestCheckpoint(progress.getTime());
        }
        if (condition.test(progress)) {
          return progress;
        }
        progressHandler.accept(progress);
      }
      tracker.awaitEvent(POLL_INTERVAL);
    }
  }
}
