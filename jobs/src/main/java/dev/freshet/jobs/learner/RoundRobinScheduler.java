package dev.freshet.jobs.learner;

import java.util.List;
import java.util.function.BooleanSupplier;
import org.apache.flink.runtime.execution.CancelTaskException;
import org.apache.flink.util.clock.Clock;

/**
 * Divides a subtask's thread into equal time slices among its learners and the reading of input
 * records.
 */
final class RoundRobinScheduler {
  private static final long TIME_SLICE_NANOS = 20_000_000;
  private static final int MAX_SLICES_PER_RUN = 5;

  /** Work that is divided into short steps. */
  interface Task {
    boolean hasWork();

    /**
     * Runs one step, and returns the approximate relative time at which it ended, in nanoseconds.
     */
    long runStep();

    /**
     * Called before each of the task's slices, because timers cannot fire while the scheduler runs.
     */
    void runPeriodicTasksIfOverdue(long nowNanos);
  }

  private final List<Task> tasks;
  private final Clock clock;
  private int currentIndex;
  private long sliceStartNanos;
  private boolean recordReceived;
  private long lastRunEndNanos;

  RoundRobinScheduler(List<Task> tasks, Clock clock) {
    this.tasks = tasks;
    this.clock = clock;
    sliceStartNanos = clock.relativeTimeNanos();
    lastRunEndNanos = sliceStartNanos;
  }

  boolean hasWork() {
    return tasks.stream().anyMatch(Task::hasWork);
  }

  /** Call after each input record. */
  void notifyRecordReceived() {
    recordReceived = true;
  }

  /**
   * Runs steps until there is no work, {@code interrupted} is true, or {@link #MAX_SLICES_PER_RUN}
   * slices have elapsed; the limit is needed because a finishing task does not interrupt. While
   * records keep arriving, it returns immediately until one slice has elapsed since the previous
   * run, which leaves that slice to the input.
   */
  void runUntil(BooleanSupplier interrupted) {
    boolean yieldToInput =
        recordReceived && clock.relativeTimeNanos() - lastRunEndNanos < TIME_SLICE_NANOS;
    recordReceived = false;
    if (!yieldToInput) {
      long deadlineNanos = clock.relativeTimeNanos() + MAX_SLICES_PER_RUN * TIME_SLICE_NANOS;
      boolean shouldContinue = true;
      while (shouldContinue) {
        shouldContinue =
            runStep() && !interrupted.getAsBoolean() && sliceStartNanos < deadlineNanos;
      }
      lastRunEndNanos = clock.relativeTimeNanos();
    }
  }

  /**
   * Runs one step of the current task, or of the next one that has work. Returns false if no task
   * has work.
   */
  boolean runStep() {
    for (int checkedCount = 0; checkedCount < tasks.size(); checkedCount++) {
      Task task = tasks.get(currentIndex);
      if (task.hasWork()) {
        if (task.runStep() - sliceStartNanos > TIME_SLICE_NANOS) {
          switchToNextTask();
        }
        return true;
      }
      switchToNextTask();
    }
    return false;
  }

  private void switchToNextTask() {
    if (Thread.currentThread().isInterrupted()) {
      throw new CancelTaskException();
    }
    currentIndex = (currentIndex + 1) % tasks.size();
    sliceStartNanos = clock.relativeTimeNanos();
    tasks.get(currentIndex).runPeriodicTasksIfOverdue(sliceStartNanos);
  }
}
