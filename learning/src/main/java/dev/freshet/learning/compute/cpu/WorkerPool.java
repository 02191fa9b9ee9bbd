package dev.freshet.learning.compute.cpu;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Runs the independent tasks of one operation on the calling thread and on workers. Tasks write
 * disjoint results, so the outcome does not depend on scheduling.
 *
 * <p>An operation takes less time than waking a thread, so an idle worker spins briefly before it
 * parks. The caller runs any task that no worker has claimed, and so never waits for a wake-up.
 */
final class WorkerPool implements AutoCloseable {
  /** The least work, in multiplications, that gains from a second thread. */
  private static final long MIN_PARALLEL_COST = 600_000;

  private static final long SPIN_NANOS = 200_000;

  private final int threadCount;
  private final List<Thread> workers = new ArrayList<>();
  private final ArrayPool callerScratch = new ArrayPool();
  private volatile Job currentJob = new Job(0, 1, (from, to, scratch) -> {});
  private volatile boolean isClosed;

  @FunctionalInterface
  interface Task {
    /**
     * Processes the items in {@code [from, to)}. The arrays of {@code scratch} are released
     * afterwards.
     */
    void run(int from, int to, ArrayPool scratch);
  }

  /**
   * The caller takes tasks from the front and workers from the back, so that consecutive operations
   * find the same rows in the same core's cache.
   */
  private static final class Job {
    private final int itemCount;
    private final int itemsPerTask;
    private final Task task;
    private final AtomicInteger unclaimedCount;
    private final AtomicInteger backIndex;
    private final AtomicInteger unfinishedCount;
    private volatile @Nullable Throwable failure;

    Job(int itemCount, int itemsPerTask, Task task) {
      this.itemCount = itemCount;
      this.itemsPerTask = itemsPerTask;
      this.task = task;
      int taskCount = Math.ceilDiv(itemCount, itemsPerTask);
      unclaimedCount = new AtomicInteger(taskCount);
      backIndex = new AtomicInteger(taskCount);
      unfinishedCount = new AtomicInteger(taskCount);
    }

    void runTasks(boolean isCaller, ArrayPool scratch) {
      for (int frontIndex = 0; unclaimedCount.getAndDecrement() > 0; frontIndex++) {
        int from = (isCaller ? frontIndex : backIndex.decrementAndGet()) * itemsPerTask;
        try {
          task.run(from, Math.min(from + itemsPerTask, itemCount), scratch);
        } catch (RuntimeException | Error e) {
          failure = e;
        }
        scratch.releaseTo(0);
        unfinishedCount.decrementAndGet();
      }
    }

    void awaitCompletion() {
      while (unfinishedCount.get() > 0) {
        spinOnce();
      }
      switch (failure) {
        case RuntimeException e -> throw e;
        case Error e -> throw e;
        case null, default -> {}
      }
    }
  }

  WorkerPool(int threadCount) {
    this.threadCount = threadCount;
  }

  /** Returns the number of threads that share work of {@code cost} multiplications. */
  int getThreadCount(long cost) {
    return cost < MIN_PARALLEL_COST ? 1 : threadCount;
  }

  /**
   * Runs {@code task} on consecutive ranges of {@code itemsPerTask} items, and waits for all.
   *
   * @param cost the duration of all tasks, in multiplications of a matrix product
   */
  void forEachRange(int itemCount, int itemsPerTask, long cost, Task task) {
    Job job = new Job(itemCount, Math.max(1, itemsPerTask), task);
    if (getThreadCount(cost) > 1 && itemsPerTask < itemCount) {
      currentJob = job;
      while (workers.size() < threadCount - 1) {
        workers.add(Thread.ofPlatform().name("freshet-compute").daemon().start(this::runWorker));
      }
      workers.forEach(LockSupport::unpark);
    }
    job.runTasks(true, callerScratch);
    job.awaitCompletion();
  }

  private void runWorker() {
    ArrayPool scratch = new ArrayPool();
    while (!isClosed) {
      Job job = currentJob;
      job.runTasks(false, scratch);
      awaitNextJob(job);
    }
  }

  private void awaitNextJob(Job finishedJob) {
    long startNanos = System.nanoTime();
    while (currentJob == finishedJob && !isClosed) {
      if (System.nanoTime() - startNanos < SPIN_NANOS) {
        spinOnce();
      } else {
        LockSupport.park(this);
      }
    }
  }

  /** Yields instead of pausing, because the broker, or the awaited thread, may need this core. */
  @SuppressWarnings("ThreadPriorityCheck")
  private static void spinOnce() {
    Thread.yield();
  }

  @Override
  public void close() {
    isClosed = true;
    workers.forEach(LockSupport::unpark);
  }
}
