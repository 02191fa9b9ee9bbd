package dev.freshet.jobs.learner;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.List;
import org.apache.flink.runtime.execution.CancelTaskException;
import org.apache.flink.util.clock.ManualClock;
import org.junit.jupiter.api.Test;

class RoundRobinSchedulerTest {
  private final ManualClock clock = new ManualClock();

  /** A task whose steps advance the clock by a fixed duration. */
  private final class TimedTask implements RoundRobinScheduler.Task {
    final long stepMillis;
    final long stepLimit;
    long stepCount;
    long sliceCount;

    TimedTask(long stepMillis, long stepLimit) {
      this.stepMillis = stepMillis;
      this.stepLimit = stepLimit;
    }

    @Override
    public boolean hasWork() {
      return stepCount < stepLimit;
    }

    @Override
    public long runStep() {
      stepCount++;
      clock.advanceTime(Duration.ofMillis(stepMillis));
      return clock.relativeTimeNanos();
    }

    @Override
    public void runPeriodicTasksIfOverdue(long nowNanos) {
      sliceCount++;
    }
  }

  private RoundRobinScheduler createScheduler(TimedTask... tasks) {
    return new RoundRobinScheduler(List.of(tasks), clock);
  }

  @Test
  void dividesTimeEquallyBetweenTasksWithDifferentStepDurations() {
    TimedTask fast = new TimedTask(1, Long.MAX_VALUE);
    TimedTask slow = new TimedTask(7, Long.MAX_VALUE);
    RoundRobinScheduler scheduler = createScheduler(fast, slow);

    // A slice ends with the first step that exceeds 20 ms, which is at 21 ms for both tasks.
    while (clock.relativeTimeMillis() < 20 * 21) {
      scheduler.runStep();
    }

    assertThat(fast.stepCount).isEqualTo(210);
    assertThat(slow.stepCount).isEqualTo(30);
  }

  @Test
  void skipsIdleTaskButRunsItsPeriodicTasks() {
    TimedTask idle = new TimedTask(1, 0);
    TimedTask busy = new TimedTask(21, 3);
    RoundRobinScheduler scheduler = createScheduler(idle, busy);

    for (int step = 0; step < 3; step++) {
      assertThat(scheduler.runStep()).isTrue();
    }

    assertThat(idle.stepCount).isZero();
    assertThat(idle.sliceCount).isEqualTo(3);
    assertThat(scheduler.hasWork()).isFalse();
    assertThat(scheduler.runStep()).isFalse();
  }

  @Test
  void returnsAfterFiveSlicesWithoutInterruption() {
    createScheduler(new TimedTask(1, Long.MAX_VALUE)).runUntil(() -> false);

    assertThat(clock.relativeTimeMillis()).isEqualTo(5 * 21);
  }

  @Test
  void returnsAfterTheStepDuringWhichMailArrived() {
    TimedTask task = new TimedTask(1, Long.MAX_VALUE);

    createScheduler(task).runUntil(() -> task.stepCount >= 3);

    assertThat(task.stepCount).isEqualTo(3);
  }

  @Test
  void yieldsAtMostOneSliceToContinuousInput() {
    TimedTask task = new TimedTask(1, Long.MAX_VALUE);
    RoundRobinScheduler scheduler = createScheduler(task);

    clock.advanceTime(Duration.ofMillis(19));
    scheduler.notifyRecordReceived();
    scheduler.runUntil(() -> true);
    assertThat(task.stepCount).isZero();

    clock.advanceTime(Duration.ofMillis(1));
    scheduler.notifyRecordReceived();
    scheduler.runUntil(() -> true);
    assertThat(task.stepCount).isEqualTo(1);
  }

  @Test
  void cancelsTaskAtSliceEndWhenThreadIsInterrupted() {
    RoundRobinScheduler scheduler = createScheduler(new TimedTask(21, Long.MAX_VALUE));

    Thread.currentThread().interrupt();
    try {
      assertThatThrownBy(scheduler::runStep).isInstanceOf(CancelTaskException.class);
    } finally {
      Thread.interrupted();
    }
  }
}
