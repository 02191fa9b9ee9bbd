package dev.freshet.dashboard.model;

import dev.freshet.schemas.wire.Mode;
import dev.freshet.schemas.wire.Progress;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;

/**
 * Derives from progress reports when a learner was paused, when it last received a step, and
 * whether its recent updates were applied. All times are by the job's clock.
 */
final class ActivityTracker {
  private static final int MAX_PAUSE_COUNT = 64;

  /** The number of reports with new updates over which skipped updates are counted. */
  private static final int UPDATE_WINDOW_REPORTS = 8;

  private record Interval(long startMillis, long endMillis) {}

  private record UpdateCounts(long applied, long skipped) {}

  /** The latest intervals in which actors were told to wait, oldest first. */
  private final Deque<Interval> pauses = new ArrayDeque<>();

  private final Deque<UpdateCounts> recentUpdates = new ArrayDeque<>();
  private long firstStartMillis;
  private long latestMillis;
  private long lastStepMillis;
  private long pausedMillis;

  void recordProgress(Optional<Progress> previous, Progress current) {
    if (previous.isEmpty()) {
      firstStartMillis = current.getStarted();
    }
    latestMillis = current.getTime();
    if (previous.isPresent() && previous.get().getStarted() == current.getStarted()) {
      recordInterval(previous.get(), current);
    } else {
      lastStepMillis = latestMillis;
      recentUpdates.clear();
    }
    UpdateCounts counts = new UpdateCounts(current.getUpdates(), current.getSkipped());
    if (!counts.equals(recentUpdates.peekLast())) {
      appendBounded(recentUpdates, counts, UPDATE_WINDOW_REPORTS);
    }
  }

  private void recordInterval(Progress previous, Progress current) {
    if (current.getLedger().getReceived() > previous.getLedger().getReceived()) {
      lastStepMillis = latestMillis;
    }
    Mode mode = previous.getMode();
    if (mode == Mode.PAUSED || mode == Mode.COLLECTING) {
      pausedMillis += latestMillis - previous.getTime();
    }
    if (mode != Mode.RUNNING && mode != Mode.COLLECTING) {
      boolean isContinuation =
          !pauses.isEmpty() && pauses.getLast().endMillis() == previous.getTime();
      long startMillis = isContinuation ? pauses.removeLast().startMillis() : previous.getTime();
      appendBounded(pauses, new Interval(startMillis, latestMillis), MAX_PAUSE_COUNT);
    }
  }

  private static <T> void appendBounded(Deque<T> deque, T element, int capacity) {
    deque.addLast(element);
    if (deque.size() > capacity) {
      deque.removeFirst();
    }
  }

  /** Returns the epoch time at which the first attempt in the log started. */
  long getFirstStartMillis() {
    return firstStartMillis;
  }

  /** Returns the total time for which learning was paused by a command. */
  long getPausedMillis() {
    return pausedMillis;
  }

  /** Returns the time since {@code startMillis} in which actors were allowed to send steps. */
  long getActiveMillisSince(long startMillis) {
    return latestMillis
        - startMillis
        - pauses.stream()
            .mapToLong(pause ->
                Math.max(0, pause.endMillis() - Math.max(startMillis, pause.startMillis())))
            .sum();
  }

  long getActiveMillisSinceLastStep() {
    return getActiveMillisSince(lastStepMillis);
  }

  /** Returns whether over half of the recent updates were skipped. */
  boolean isSkippingUpdates() {
    UpdateCounts first = recentUpdates.getFirst();
    UpdateCounts last = recentUpdates.getLast();
    return last.skipped() - first.skipped() > last.applied() - first.applied();
  }
}
