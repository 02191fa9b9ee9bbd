package dev.freshet.jobs.learner;

import dev.freshet.learning.HeapEstimator;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.schemas.InputException;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The heap that one subtask reserves for its learners. Reservations are summed per process, so that
 * subtasks on the same TaskManager cannot each assume that the whole heap is available.
 */
record HeapReservation(long bytes) {
  private static final long FLINK_OVERHEAD_BYTES = 64 << 20;
  private static final AtomicLong TOTAL_RESERVED_BYTES = new AtomicLong();

  /**
   * Reserves the estimated heap size of the learners of {@code configs}.
   *
   * @throws InputException if the estimate exceeds the unreserved heap
   */
  static HeapReservation reserveHeap(List<LearnerConfig> configs) {
    HeapReservation reservation =
        new HeapReservation(configs.stream().mapToLong(HeapEstimator::estimateBytes).sum());
    try {
      HeapEstimator.checkHeapLimit(
          configs,
          FLINK_OVERHEAD_BYTES + TOTAL_RESERVED_BYTES.getAndAdd(reservation.bytes),
          "give the TaskManagers more");
    } catch (InputException e) {
      reservation.releaseHeap();
      throw e;
    }
    return reservation;
  }

  void releaseHeap() {
    TOTAL_RESERVED_BYTES.addAndGet(-bytes);
  }
}
