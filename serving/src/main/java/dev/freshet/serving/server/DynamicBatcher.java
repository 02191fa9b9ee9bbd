package dev.freshet.serving.server;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Queues requests and dispatches a batch when it is full, every expected client is waiting, or the
 * deadline passes. Thread-safe.
 */
final class DynamicBatcher {
  private static final long MAX_QUEUED_ELEMENTS = 64 << 20;

  private final ServerSettings settings;
  private final long idleTimeoutNanos;

  /** Gives replicas batches in FIFO order. */
  private final Lock replicaLock = new ReentrantLock(true);

  private final Lock lock = new ReentrantLock();
  private final Condition batchReady = lock.newCondition();
  private final Deque<PendingRequest> queue = new ArrayDeque<>();

  /** Clients expected to send a request soon, with the time each became idle, oldest first. */
  private final Map<InferenceStream, Long> expectedClients = new LinkedHashMap<>();

  private volatile int queuedRowCount;
  private long queuedElementCount;
  private boolean allWaiting;
  private boolean draining;

  /** The reason that a batch was dispatched. The names are metric label values. */
  enum Cause {
    FULL,
    ALL_WAITING,
    DEADLINE
  }

  record Batch(List<PendingRequest> requests, int rows, Cause cause) {}

  DynamicBatcher(ServerSettings settings) {
    this.settings = settings;
    idleTimeoutNanos =
        Math.max(Duration.ofSeconds(1).toNanos(), 10 * settings.deadline().toNanos());
  }

  int getQueuedRowCount() {
    return queuedRowCount;
  }

  /**
   * Delays batches for {@code clients} until each sends a request, disconnects or exceeds the idle
   * timeout.
   */
  void expectRequests(List<InferenceStream> clients) {
    lock.lock();
    try {
      long now = System.nanoTime();
      for (InferenceStream client : clients) {
        expectedClients.remove(client);
        if (client.isOpen()) {
          expectedClients.put(client, now);
        }
      }
    } finally {
      lock.unlock();
    }
  }

  /** Removes a closed {@code client} and its queued request. */
  void removeClient(InferenceStream client) {
    lock.lock();
    try {
      expectedClients.remove(client);
      queue.stream()
          .filter(request -> request.client() == client)
          .findAny()
          .ifPresent(this::dequeueRequest);
      signalIfBatchReady();
    } finally {
      lock.unlock();
    }
  }

  /** Enqueues {@code request}, or returns false if the queue is full. */
  boolean offerRequest(PendingRequest request) {
    lock.lock();
    try {
      if (queuedRowCount + request.getRowCount() > settings.queueCapacity()
          || (queuedElementCount + request.getElementCount() > MAX_QUEUED_ELEMENTS
              && queuedRowCount > 0)) {
        return false;
      }
      expectedClients.remove(request.client());
      queue.add(request);
      adjustQueueSize(request, 1);
      signalIfBatchReady();
      return true;
    } finally {
      lock.unlock();
    }
  }

  private void dequeueRequest(PendingRequest request) {
    queue.remove(request);
    adjustQueueSize(request, -1);
    allWaiting &= !queue.isEmpty();
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // The lock is held.
  private void adjustQueueSize(PendingRequest request, int sign) {
    queuedRowCount += sign * request.getRowCount();
    queuedElementCount += sign * request.getElementCount();
  }

  /**
   * Expires idle clients and wakes a replica if a batch may be ready. Clients whose batch is
   * running count as waiting, so the next batch can be ready when it completes.
   */
  private void signalIfBatchReady() {
    long now = System.nanoTime();
    for (Iterator<Long> idleSince = expectedClients.values().iterator();
        idleSince.hasNext() && now - idleSince.next() > idleTimeoutNanos; ) {
      idleSince.remove();
    }
    allWaiting |= expectedClients.isEmpty() && !queue.isEmpty();
    if (allWaiting || queuedRowCount >= settings.batchSize() || queue.size() == 1) {
      batchReady.signal();
    }
  }

  /** Stops delaying batches for expected clients. */
  void disableBatchDelay() {
    lock.lock();
    try {
      draining = true;
      batchReady.signal();
    } finally {
      lock.unlock();
    }
  }

  /**
   * Blocks until a batch is ready. Requests are never split, so one that exceeds the batch size
   * forms its own batch.
   */
  Batch takeBatch() throws InterruptedException {
    replicaLock.lockInterruptibly();
    try {
      lock.lock();
      try {
        return buildBatch(awaitDispatchCause());
      } finally {
        lock.unlock();
      }
    } finally {
      replicaLock.unlock();
    }
  }

  private Cause awaitDispatchCause() throws InterruptedException {
    while (true) {
      if (queue.isEmpty()) {
        batchReady.await();
      } else if (queuedRowCount >= settings.batchSize()) {
        return Cause.FULL;
      } else if (allWaiting || draining) {
        return Cause.ALL_WAITING;
      } else {
        long remainingNanos =
            queue.element().arrivalNanos() + settings.deadline().toNanos() - System.nanoTime();
        if (remainingNanos <= 0) {
          return Cause.DEADLINE;
        }
        var _ = batchReady.awaitNanos(remainingNanos);
      }
    }
  }

  private Batch buildBatch(Cause cause) {
    List<PendingRequest> requests = new ArrayList<>();
    int rowCount = 0;
    do {
      requests.add(queue.element());
      rowCount += queue.element().getRowCount();
      dequeueRequest(queue.element());
    } while (!queue.isEmpty() && rowCount + queue.element().getRowCount() <= settings.batchSize());
    return new Batch(requests, rowCount, cause);
  }
}
