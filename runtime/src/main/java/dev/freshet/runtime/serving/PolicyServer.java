package dev.freshet.runtime.serving;

import dev.freshet.client.FailureException;
import dev.freshet.client.Topics;
import dev.freshet.client.actor.WeightsSubscriber;
import dev.freshet.learning.compute.Devices;
import dev.freshet.policy.format.PolicyFile;
import dev.freshet.serving.server.InferenceServer;
import dev.freshet.serving.server.ServerSettings;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** An {@link InferenceServer} together with the source of its weights and its metrics endpoint. */
public final class PolicyServer implements AutoCloseable {
  private final InferenceServer server;
  private Optional<AutoCloseable> metricsServer = Optional.empty();
  private Optional<WeightsSubscriber> subscriber = Optional.empty();
  private volatile @Nullable FailureException loadFailure;

  /**
   * Starts listening. Requests are served after {@link #loadPolicy} or {@link #subscribeToWeights}
   * provides weights.
   *
   * @param settings the address, batching and devices
   */
  public PolicyServer(ServerSettings settings) {
    Devices.resolveDevices(settings.devices());
    server = new InferenceServer(settings);
  }

  /**
   * Serves Prometheus's {@code /metrics}, and {@code /ready}, over HTTP until this is closed.
   *
   * @param port a TCP port on the server's address
   */
  public void startMetricsServer(int port) {
    metricsServer = Optional.of(server.startMetricsServer(port));
  }

  /**
   * Serves fixed weights.
   *
   * @param policy the policy file
   */
  public void loadPolicy(PolicyFile policy) {
    server.loadPolicy(policy);
  }

  /**
   * Serves the latest weights of a live job.
   *
   * @param topics the job's topics
   * @param policy the policy's name
   * @param minUpdateInterval the minimum time between loads; versions superseded during it are
   *     skipped
   */
  public void subscribeToWeights(Topics topics, String policy, Duration minUpdateInterval) {
    subscriber =
        Optional.of(
            new WeightsSubscriber(topics, policy, file -> loadAndWait(file, minUpdateInterval)));
  }

  private void loadAndWait(PolicyFile file, Duration minUpdateInterval) {
    try {
      server.loadPolicy(file);
      Thread.sleep(minUpdateInterval);
    } catch (FailureException e) {
      loadFailure = e;
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /**
   * Throws {@link FailureException} if Kafka rejects the subscription, or published weights could
   * not be loaded.
   */
  public void checkHealthy() {
    subscriber.ifPresent(WeightsSubscriber::checkHealthy);
    FailureException failure = loadFailure;
    if (failure != null) {
      throw failure;
    }
  }

  /** Returns the underlying server, for its port, version, devices and metrics. */
  public InferenceServer getServer() {
    return server;
  }

  /** Stops loading weights, drains the server, and then stops the metrics endpoint. */
  @Override
  public void close() throws Exception {
    try (AutoCloseable _ = metricsServer.orElse(null);
        server) {
      subscriber.ifPresent(WeightsSubscriber::close);
    }
  }
}
