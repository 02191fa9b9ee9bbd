package dev.freshet.learning.compute.cpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Phaser;
import org.junit.jupiter.api.Test;

class WorkerPoolTest {
  private static final long HIGH_COST = Long.MAX_VALUE;

  @Test
  void processesEveryItemOnce() {
    try (WorkerPool pool = new WorkerPool(3)) {
      for (int job = 0; job < 2_000; job++) {
        int[] counts = new int[1 + job % 50];
        pool.forEachRange(
            counts.length,
            1 + job % 7,
            HIGH_COST,
            (from, to, scratch) -> {
              for (int i = from; i < to; i++) {
                counts[i]++;
              }
            });
        assertThat(counts).containsOnly(1);
      }
    }
  }

  @Test
  void rethrowsWorkerFailureAndStopsWorkerOnClose() throws InterruptedException {
    Thread caller = Thread.currentThread();
    Set<Thread> workers = ConcurrentHashMap.newKeySet();
    Phaser bothStarted = new Phaser(2);
    try (WorkerPool pool = new WorkerPool(2)) {
      assertThatThrownBy(() ->
              pool.forEachRange(
                  2,
                  1,
                  HIGH_COST,
                  (from, to, scratch) -> {
                    bothStarted.arriveAndAwaitAdvance();
                    if (!Thread.currentThread().equals(caller)) {
                      workers.add(Thread.currentThread());
                      throw new IllegalStateException("failed in a worker");
                    }
                  }))
          .hasMessage("failed in a worker");
    }
    assertThat(workers.iterator().next().join(Duration.ofMinutes(1))).isTrue();
  }

  @Test
  void runsCheapWorkOnCallingThread() {
    Set<Thread> threads = ConcurrentHashMap.newKeySet();
    try (WorkerPool pool = new WorkerPool(2)) {
      pool.forEachRange(100_000, 1, 1, (from, to, scratch) -> threads.add(Thread.currentThread()));
    }
    assertThat(threads).containsExactly(Thread.currentThread());
  }
}
