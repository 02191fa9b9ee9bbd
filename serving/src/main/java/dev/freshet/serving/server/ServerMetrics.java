package dev.freshet.serving.server;

import dev.freshet.schemas.wire.Disposition;
import io.prometheus.metrics.core.metrics.Counter;
import io.prometheus.metrics.core.metrics.GaugeWithCallback;
import io.prometheus.metrics.core.metrics.Histogram;
import io.prometheus.metrics.exporter.httpserver.HTTPServer;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import java.io.IOException;
import java.net.InetAddress;
import java.util.Locale;
import java.util.function.BooleanSupplier;
import java.util.function.DoubleSupplier;

/** The Prometheus metrics of an inference server. */
public final class ServerMetrics {
  private static final String PREFIX = "freshet_serve_";

  private final PrometheusRegistry registry = new PrometheusRegistry();
  private final Counter requests =
      registerCounter("requests_total", "Replies, by outcome", "outcome");
  private final Counter batches =
      registerCounter("batches_total", "Batches, by dispatch cause", "cause");
  private final Counter busySeconds =
      registerCounter("busy_seconds_total", "Time that replicas spent on batches");
  private final Histogram batchSizes = registerHistogram("batch_rows", "Rows in a batch", 1, 11);
  private final Histogram queueWaitSeconds =
      registerHistogram(
          "wait_seconds", "From a request's arrival to its batch's start", 0.000125, 14);

  ServerMetrics() {
    for (Disposition outcome : Disposition.values()) {
      requests.initLabelValues(toLabelValue(outcome));
    }
    for (DynamicBatcher.Cause cause : DynamicBatcher.Cause.values()) {
      batches.initLabelValues(toLabelValue(cause));
    }
  }

  private static String toLabelValue(Enum<?> value) {
    return value.name().toLowerCase(Locale.ROOT);
  }

  private Counter registerCounter(String name, String help, String... labelNames) {
    return Counter.builder()
        .name(PREFIX + name)
        .help(help)
        .labelNames(labelNames)
        .withoutExemplars()
        .register(registry);
  }

  private Histogram registerHistogram(
      String name, String help, double firstUpperBound, int bucketCount) {
    return Histogram.builder()
        .name(PREFIX + name)
        .help(help)
        .classicOnly()
        .classicExponentialUpperBounds(firstUpperBound, 2, bucketCount)
        .withoutExemplars()
        .register(registry);
  }

  void registerGauge(String name, String help, DoubleSupplier value) {
    GaugeWithCallback.builder()
        .name(PREFIX + name)
        .help(help)
        .callback(gauge -> gauge.call(value.getAsDouble()))
        .register(registry);
  }

  void recordReply(Disposition outcome) {
    requests.labelValues(toLabelValue(outcome)).inc();
  }

  void recordBatch(DynamicBatcher.Batch batch, long start, long end) {
    batches.labelValues(toLabelValue(batch.cause())).inc();
    batchSizes.observe(batch.rows());
    busySeconds.inc((double) (end - start) / 1e9);
    batch
        .requests()
        .forEach(
            request -> queueWaitSeconds.observe((double) (start - request.arrivalNanos()) / 1e9));
  }

  public long getRequestCount(Disposition outcome) {
    return requests.labelValues(toLabelValue(outcome)).getLongValue();
  }

  /** Returns the number of observations in all batches. A request may have several. */
  public long getRowCount() {
    return Math.round(
        batchSizes.collect().getDataPoints().stream().mapToDouble(point -> point.getSum()).sum());
  }

  long getBatchCount(DynamicBatcher.Cause cause) {
    return batches.labelValues(toLabelValue(cause)).getLongValue();
  }

  /** Serves {@code /metrics}. Any other path answers 200 while {@code ready}, and otherwise 503. */
  HTTPServer startHttpServer(InetAddress address, int port, BooleanSupplier ready)
      throws IOException {
    return HTTPServer.builder()
        .inetAddress(address)
        .port(port)
        .registry(registry)
        .defaultHandler(exchange -> {
          try (exchange) {
            exchange.sendResponseHeaders(ready.getAsBoolean() ? 200 : 503, -1);
          }
        })
        .buildAndStart();
  }
}
