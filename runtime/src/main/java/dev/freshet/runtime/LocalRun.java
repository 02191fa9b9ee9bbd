package dev.freshet.runtime;

import dev.freshet.client.FailureException;
import dev.freshet.policy.Policy;
import dev.freshet.runtime.storage.DiskSpaceGuard;
import dev.freshet.runtime.storage.LockedRunDirectory;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.apache.flink.util.ExceptionUtils;

/**
 * A run of the learning job in this JVM. It executes on its own non-daemon thread, and holds the
 * lock of its output directory until it ends. All methods are thread-safe.
 */
public abstract sealed class LocalRun implements AutoCloseable permits TrainingRun, OfflineRun {
  /** The work of a run, which executes on the run's thread. */
  interface Task<T> {
    T executeInDirectory(LockedRunDirectory directory) throws Exception;
  }

  private final RunContext context;
  private final RunDirectory directory;
  private final CompletableFuture<RunSummary> result;
  private final Thread thread;

  /** Locks {@code directory} on the calling thread, and starts {@code task} on a new one. */
  LocalRun(RunContext context, RunDirectory directory, Task<RunSummary> task) {
    directory.checkOutsideSweep();
    this.context = context;
    this.directory = directory;
    CompletableFuture<RunSummary> future = new CompletableFuture<>();
    LockedRunDirectory locked =
        new LockedRunDirectory(
            directory, context.config, context.options.acceptDataLoss, context.listener::onWarning);
    result = future;
    thread =
        Thread.ofPlatform()
            .daemon(false)
            .name("freshet-run-" + context.getPolicy())
            .start(() -> {
              try {
                future.complete(executeTask(task, locked, context.listener));
              } catch (Throwable e) {
                future.completeExceptionally(e);
              }
            });
  }

  /** Runs {@code task}, and then unlocks its directory. */
  static <T> T executeTask(Task<T> task, LockedRunDirectory locked, RunListener listener)
      throws Exception {
    try (locked) {
      try {
        listener.onLockAcquired(locked.files);
        return task.executeInDirectory(locked);
      } catch (Exception e) {
        // Free space must be measured before closing the directory deletes its temporary files.
        throw new DiskSpaceGuard(locked.files.root())
            .translateFailure(locked.findLogFailure().map(Exception.class::cast).orElse(e));
      }
    }
  }

  /** Returns the run directory. */
  public final Path getOutputDirectory() {
    return directory.root();
  }

  /**
   * Returns the path of the trained policy, for {@link Policy#load}. The file is written when the
   * run completes.
   */
  public final Path getPolicyFile() {
    return directory.getPolicyFile();
  }

  /** Returns whether the run has completed or failed. */
  public final boolean isDone() {
    return result.isDone();
  }

  /**
   * Requests an orderly stop with a final checkpoint, and returns immediately. Starting a run with
   * the same output directory resumes from that checkpoint. A cancelled {@link TrainingRun}
   * completes normally; a cancelled {@link OfflineRun} writes its latest policy and fails with
   * {@link RunCancelledException}, because it has not read all its input.
   */
  public final void cancel() {
    context.cancel();
  }

  /**
   * Waits until the run has ended, Kafka and Flink have stopped, and the output directory is
   * unlocked.
   *
   * @throws InputException if the run rejected its config, options or input
   * @throws FailureException if the run failed for another reason
   * @throws InterruptedException if the calling thread is interrupted; the run continues
   */
  public final RunSummary awaitCompletion() throws InterruptedException {
    thread.join();
    return getResult();
  }

  /**
   * Waits as {@link #awaitCompletion()} does, for a limited time.
   *
   * @param timeout the maximum time to wait
   * @throws TimeoutException if the run has not ended by then; the run continues
   */
  public final RunSummary awaitCompletion(Duration timeout)
      throws InterruptedException, TimeoutException {
    if (!thread.join(timeout)) {
      throw new TimeoutException(
          "the run in " + directory + " did not end within " + timeout.toMillis() + " ms");
    }
    return getResult();
  }

  private RunSummary getResult() {
    if (!result.isCompletedExceptionally()) {
      return result.resultNow();
    }
    throw translateFailure(result.exceptionNow());
  }

  /** Returns an {@link InputException} or a {@link FailureException}, or throws an error. */
  static RuntimeException translateFailure(Throwable thrown) {
    return switch (ExceptionUtils.stripExecutionException(thrown)) {
      case InputException invalidInput -> invalidInput;
      case FailureException failure -> failure;
      case Error error -> throw error;
      case Throwable other -> new FailureException(other.toString(), other);
    };
  }

  /**
   * Cancels the run if it is active, and waits uninterruptibly until it has ended. It does not
   * throw the run's failure; {@link #awaitCompletion()} does.
   */
  @Override
  public final void close() {
    cancel();
    boolean interrupted = false;
    while (thread.isAlive()) {
      try {
        thread.join();
      } catch (InterruptedException e) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
