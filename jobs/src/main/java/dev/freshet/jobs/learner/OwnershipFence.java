package dev.freshet.jobs.learner;

import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.connectors.fencing.PolicyOwnership;
import dev.freshet.connectors.sink.OutputRecord;
import dev.freshet.schemas.InputException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Consumer;
import org.apache.flink.runtime.execution.CancelTaskException;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.util.ExceptionUtils;

/**
 * Runs ownership checks on a background thread, and withholds a subtask's output until they
 * succeed. The mailbox thread thus keeps processing during a check, but a job that does not own its
 * policies emits nothing. After a failed check the fence never opens, and every attempt to open it
 * throws.
 *
 * <p>A new fence is closed. All methods must be called from the mailbox thread.
 */
final class OwnershipFence implements AutoCloseable {
  /** Above this size, {@link #emitRecord} waits for the pending checks, which bounds the buffer. */
  static final long MAX_BUFFERED_BYTES = 16 << 20;

  /** A blocking check with the contract of {@link PolicyOwnership#acquireOrVerify}. */
  interface OwnershipCheck {
    void acquireOrVerify(String policy, boolean mayReplaceWeights) throws InterruptedException;
  }

  private final OwnershipCheck ownershipCheck;
  private final Consumer<OutputRecord> output;
  private final ExecutorService executor =
      Executors.newSingleThreadExecutor(OwnershipFence::createThread);
  private final Deque<Future<?>> pendingChecks = new ArrayDeque<>();
  private final Deque<OutputRecord> bufferedRecords = new ArrayDeque<>();
  private long bufferedBytes;
  private boolean open;

  OwnershipFence(OwnershipCheck ownershipCheck, Consumer<OutputRecord> output) {
    this.ownershipCheck = ownershipCheck;
    this.output = output;
  }

  private static Thread createThread(Runnable task) {
    Thread thread = Thread.ofPlatform().daemon().name("freshet-ownership-check").unstarted(task);
    // Kafka loads classes through the context class loader, which would otherwise be the job's.
    thread.setContextClassLoader(OwnershipFence.class.getClassLoader());
    return thread;
  }

  /**
   * Closes the fence, and starts a check of {@code policy} after the earlier checks have succeeded.
   */
  void startCheck(String policy, boolean mayReplaceWeights) {
    open = false;
    Future<?> previousCheck = pendingChecks.peekLast();
    pendingChecks.addLast(
        executor.submit(() -> {
          // A job that is about to fail must not take further policies from their owners.
          if (previousCheck != null) {
            previousCheck.get();
          }
          ownershipCheck.acquireOrVerify(policy, mayReplaceWeights);
          return null;
        }));
  }

  /** Emits {@code record} if the fence is open, and buffers it otherwise. */
  void emitRecord(OutputRecord record) {
    if (open) {
      output.accept(record);
      return;
    }
    bufferedRecords.addLast(record);
    bufferedBytes += record.bytes().length;
    if (bufferedBytes > MAX_BUFFERED_BYTES && !pendingChecks.isEmpty()) {
      awaitOpen();
    } else {
      openIfVerified();
    }
  }

  /** Opens the fence if a check was started and all checks have completed. Does not block. */
  void openIfVerified() {
    if (!pendingChecks.isEmpty() && pendingChecks.getLast().isDone()) {
      awaitOpen();
    }
  }

  /**
   * Waits for the pending checks, if any, and then opens the fence and emits the buffered records
   * in order.
   */
  void awaitOpen() {
    while (!pendingChecks.isEmpty()) {
      awaitSuccess(pendingChecks.getFirst());
      pendingChecks.removeFirst();
    }
    while (!bufferedRecords.isEmpty()) {
      output.accept(bufferedRecords.removeFirst());
    }
    bufferedBytes = 0;
    open = true;
  }

  private static void awaitSuccess(Future<?> check) {
    try {
      check.get();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CancelTaskException(e);
    } catch (ExecutionException e) {
      if (e.getCause() instanceof InputException error) {
        throw toJobFailure(error);
      }
      ExceptionUtils.rethrow(ExceptionUtils.stripExecutionException(e));
    }
  }

  /**
   * Suppresses restarts, which cannot fix invalid input, unless a broker's host name failed to
   * resolve.
   */
  static RuntimeException toJobFailure(InputException error) {
    return KafkaClientFactory.isUnknownAddress(error)
        ? error
        : new SuppressRestartsException(error);
  }

  @Override
  public void close() {
    executor.shutdownNow();
  }
}
