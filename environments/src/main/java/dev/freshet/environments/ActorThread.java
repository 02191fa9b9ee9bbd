package dev.freshet.environments;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One actor's thread, with its environments and the environment call that it is executing. */
final class ActorThread {
  /** The time for the thread to exit after its subprocesses have ended. */
  private static final Duration ABORT_TIMEOUT = Duration.ofSeconds(1);

  private final Thread thread;
  private final List<Environment> environments = new CopyOnWriteArrayList<>();
  private volatile @Nullable String currentCall;
  private volatile long callStartNanos = System.nanoTime();

  /**
   * The thread is a daemon, so that an environment that never returns cannot keep the JVM alive.
   */
  ActorThread(String name, Consumer<ActorThread> task) {
    thread = Thread.ofPlatform().daemon().name(name).unstarted(() -> task.accept(this));
  }

  Thread getThread() {
    return thread;
  }

  List<Environment> getEnvironments() {
    return environments;
  }

  /** Runs {@code call}, which {@link #findCurrentCall} meanwhile reports as {@code methodName}. */
  <T> T callEnvironment(String methodName, Supplier<T> call) {
    callStartNanos = System.nanoTime();
    currentCall = methodName;
    try {
      return call.get();
    } finally {
      currentCall = null;
    }
  }

  Optional<Simulators.EnvironmentCall> findCurrentCall() {
    return Optional.ofNullable(currentCall)
        .map(methodName ->
            new Simulators.EnvironmentCall(
                thread.getName(),
                methodName,
                Duration.ofNanos(System.nanoTime() - callStartNanos)));
  }

  /** Closes every environment, and passes each exception to {@code errorHandler}. */
  void closeEnvironments(Consumer<RuntimeException> errorHandler) {
    for (Environment environment : environments) {
      try {
        callEnvironment(
            "close",
            () -> {
              environment.close();
              return environment;
            });
      } catch (RuntimeException e) {
        errorHandler.accept(e);
      }
    }
  }

  /**
   * Waits for the interrupted thread to exit. If {@code timeout} passes, counted from the later of
   * this call and the start of the thread's latest environment call, ends its Python subprocesses.
   *
   * @return whether the thread exited before the timeout
   */
  boolean awaitExit(Duration timeout) throws InterruptedException {
    long startNanos = System.nanoTime();
    while (thread.isAlive()) {
      long now = System.nanoTime();
      Duration remaining = timeout.minusNanos(Math.min(now - startNanos, now - callStartNanos));
      if (!remaining.isPositive()) {
        closeSubprocesses();
        thread.join(ABORT_TIMEOUT);
        return false;
      }
      thread.join(remaining);
    }
    return true;
  }

  /** Other environments are not thread-safe, so only their own thread may close them. */
  private void closeSubprocesses() {
    try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
      environments.stream()
          .filter(PythonEnvironment.class::isInstance)
          .forEach(environment -> executor.execute(environment::close));
    }
  }
}
