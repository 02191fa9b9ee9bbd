package dev.freshet.dashboard.output;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import dev.freshet.dashboard.model.DashboardPoller;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import javax.net.ssl.SSLContext;
import org.apache.kafka.common.utils.Utils;

/**
 * A read-only HTTP server for the dashboard and its state. Pages use long polling, because a
 * browser opens at most six connections to a server, and event streams would occupy all of them.
 */
public final class DashboardServer implements AutoCloseable {
  static final int MAX_VIEWERS = 32;
  private static final int SPARE_THREADS = 8;
  private static final String STATE_PATH = "/states";
  private static final String NEXT_STATE_PATH = "/states/next";
  private static final long CLOSE_IDLE_NANOS = 500_000_000;
  private static final long CLOSE_TIMEOUT_NANOS = 2_000_000_000;
  private static final Pattern LOCAL_HOST =
      Pattern.compile("(?i)(localhost|127\\.\\d+\\.\\d+\\.\\d+|\\[[0:]+1])(:\\d+)?");

  private final DashboardPoller poller;
  private final Optional<URI> flinkUri;
  private final Optional<TokenAuthenticator> authenticator;
  private final String baseUrl;
  private final HttpServer server;
  private final ExecutorService executor =
      Executors.newFixedThreadPool(MAX_VIEWERS + SPARE_THREADS);
  private final Semaphore viewerPermits = new Semaphore(MAX_VIEWERS);
  private final CountDownLatch closing = new CountDownLatch(1);

  /** Lets a page detect that another process has taken this port. */
  private final String serverId = UUID.randomUUID().toString();

  private volatile long lastRequestNanos = System.nanoTime() - CLOSE_TIMEOUT_NANOS;

  /**
   * The settings of a server that uses TLS and requires a token.
   *
   * @param context holds the server's certificate
   * @param host a name in that certificate, for the URL
   */
  public record Tls(SSLContext context, String host) {}

  /** Starts a server without TLS or a token. */
  public DashboardServer(DashboardPoller poller, InetSocketAddress address, Optional<URI> flinkUri)
      throws IOException {
    this(poller, address, flinkUri, Optional.empty());
  }

  /** Starts a server. With {@code tls}, it requires the token that is in {@link #getUrl}. */
  public DashboardServer(
      DashboardPoller poller, InetSocketAddress address, Optional<URI> flinkUri, Optional<Tls> tls)
      throws IOException {
    this.poller = poller;
    this.flinkUri = flinkUri;
    authenticator = tls.map(_ -> new TokenAuthenticator());
    server =
        tls.isPresent() ? createHttpsServer(address, tls.get()) : HttpServer.create(address, 0);
    InetSocketAddress bound = server.getAddress();
    baseUrl =
        (tls.isPresent() ? "https://" : "http://")
            + Utils.formatAddress(tls.map(Tls::host).orElse(bound.getHostString()), bound.getPort())
            + "/";
    server.createContext("/", this::handleRequest);
    server.setExecutor(executor);
    server.start();
  }

  private static HttpServer createHttpsServer(InetSocketAddress address, Tls tls)
      throws IOException {
    HttpsServer server = HttpsServer.create(address, 0);
    server.setHttpsConfigurator(new HttpsConfigurator(tls.context()));
    return server;
  }

  /** Returns the URL to open, which includes the token if one is required. */
  public String getUrl() {
    return baseUrl + authenticator.map(present -> "?" + present.getQuery()).orElse("");
  }

  private void handleRequest(HttpExchange exchange) throws IOException {
    try (exchange) {
      exchange.getResponseHeaders().set("Cache-Control", "no-store");
      exchange.getResponseHeaders().set("X-Content-Type-Options", "nosniff");
      exchange.getResponseHeaders().set("Referrer-Policy", "no-referrer");
      String path = exchange.getRequestURI().getPath();
      if (authenticator.isPresent() && !authenticator.get().authenticateRequest(exchange)) {
        sendError(
            exchange,
            HttpURLConnection.HTTP_UNAUTHORIZED,
            "the token is missing or incorrect; open the URL that \"freshet dashboard\" printed");
      } else if (authenticator.isEmpty() && !isHostHeaderAllowed(exchange)) {
        sendError(exchange, HttpURLConnection.HTTP_FORBIDDEN, "open this page as " + baseUrl);
      } else if (!exchange.getRequestMethod().equals("GET")) {
        exchange.getResponseHeaders().set("Allow", "GET");
        sendError(exchange, HttpURLConnection.HTTP_BAD_METHOD, "this page is read-only");
      } else if (path.equals("/")) {
        sendResponse(
            exchange,
            HttpURLConnection.HTTP_OK,
            "text/html",
            HtmlRenderer.renderLiveDashboard(flinkUri));
      } else if (!path.equals(STATE_PATH) && !path.equals(NEXT_STATE_PATH)) {
        sendError(exchange, HttpURLConnection.HTTP_NOT_FOUND, "there is only " + baseUrl);
      } else if (viewerPermits.tryAcquire()) {
        sendState(exchange, path.equals(NEXT_STATE_PATH));
      } else {
        sendError(exchange, HttpURLConnection.HTTP_UNAVAILABLE, MAX_VIEWERS + " pages are open");
      }
    }
  }

  /** Rejects non-local Host headers when bound to loopback, to prevent DNS rebinding. */
  private boolean isHostHeaderAllowed(HttpExchange exchange) {
    String host = requireNonNullElse(exchange.getRequestHeaders().getFirst("Host"), "");
    return !server.getAddress().getAddress().isLoopbackAddress()
        || LOCAL_HOST.matcher(host).matches();
  }

  /**
   * Sends the state of the policy named by the query string.
   *
   * @param awaitsPoll whether to wait first for one poll interval, or until shutdown
   */
  private void sendState(HttpExchange exchange, boolean awaitsPoll) throws IOException {
    try {
      lastRequestNanos = System.nanoTime();
      boolean isClosing =
          closing.await(
              awaitsPoll ? DashboardPoller.POLL_INTERVAL_MILLIS : 0, TimeUnit.MILLISECONDS);
      String state =
          poller
              .getStateJson(requireNonNullElse(exchange.getRequestURI().getQuery(), ""))
              .put("serverId", serverId)
              .put("closing", isClosing)
              .toString();
      lastRequestNanos = System.nanoTime();
      sendResponse(exchange, HttpURLConnection.HTTP_OK, "application/json", state.getBytes(UTF_8));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } finally {
      viewerPermits.release();
    }
  }

  private static void sendError(HttpExchange exchange, int statusCode, String reason)
      throws IOException {
    sendResponse(exchange, statusCode, "text/plain", (reason + "\n").getBytes(UTF_8));
  }

  private static void sendResponse(
      HttpExchange exchange, int statusCode, String contentType, byte[] body) throws IOException {
    exchange.getResponseHeaders().set("Content-Type", contentType + "; charset=utf-8");
    exchange.sendResponseHeaders(statusCode, body.length);
    exchange.getResponseBody().write(body);
  }

  /** Serves the final state until viewers stop requesting it, for up to 2 s, and then stops. */
  @Override
  public void close() throws InterruptedException {
    long startNanos = System.nanoTime();
    if (startNanos - lastRequestNanos < CLOSE_TIMEOUT_NANOS) {
      lastRequestNanos = startNanos;
    }
    closing.countDown();
    while (System.nanoTime() - lastRequestNanos < CLOSE_IDLE_NANOS
        && System.nanoTime() - startNanos < CLOSE_TIMEOUT_NANOS) {
      Thread.sleep(50);
    }
    executor.shutdown();
    executor.awaitTermination(1, TimeUnit.SECONDS);
    server.stop(0);
  }
}
