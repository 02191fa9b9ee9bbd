package dev.freshet.runtime;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Starts and stops slow services concurrently. */
final class ParallelLifecycle implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ParallelLifecycle.class);
  private static final Duration SHUTDOWN_TIMEOUT = Duration.ofMinutes(1);

  private final ExecutorService executor =
      Executors.newCachedThreadPool(Thread.ofPlatform().name("freshet-lifecycle-", 0).factory());
  private final List<Future<? extends AutoCloseable>> services = new ArrayList<>();

  <T> Future<T> submitTask(Callable<T> task) {
    return executor.submit(task);
  }

  /** Calls {@code factory} in the background. {@link #close} closes the service that it returns. */
  <T extends AutoCloseable> Future<T> startService(Callable<T> factory) {
    Future<T> service = submitTask(factory);
    services.add(service);
    return service;
  }

  /**
   * Closes each service that started. Failures are only logged, because the run's results are
   * already written.
   */
  @Override
  public void close() throws InterruptedException {
    for (Future<? extends AutoCloseable> service : services) {
      executor.execute(() -> {
        try {
          service.get().close();
        } catch (Exception e) {
          LOG.warn("a service failed to start or stop", e);
        }
      });
    }
    executor.shutdown();
    if (!executor.awaitTermination(SHUTDOWN_TIMEOUT.toSeconds(), TimeUnit.SECONDS)) {
      LOG.warn("Kafka or Flink did not stop within {} s", SHUTDOWN_TIMEOUT.toSeconds());
    }
  }
}
