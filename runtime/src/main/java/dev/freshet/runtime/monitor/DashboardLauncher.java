package dev.freshet.runtime.monitor;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.broker.CertificateAuthority;
import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.broker.ExternalListener;
import dev.freshet.broker.PortAllocator;
import dev.freshet.broker.ServerCertificate;
import dev.freshet.client.Topics;
import dev.freshet.dashboard.model.DashboardPoller;
import dev.freshet.dashboard.model.DashboardState;
import dev.freshet.dashboard.output.DashboardServer;
import dev.freshet.runtime.storage.ConfigRedactor;
import dev.freshet.runtime.storage.RunDirectory;
import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.security.GeneralSecurityException;
import java.util.List;
import java.util.Optional;

/** Starts a dashboard server on a requested or default port. */
public final class DashboardLauncher {
  public static final int DEFAULT_PORT = 8420;

  /**
   * A server that uses TLS and requires a token.
   *
   * @param fingerprint the SHA-256 fingerprint of its certificate
   */
  public record SecuredServer(DashboardServer server, String fingerprint) {}

  /** A server on loopback, with the poller that it owns. */
  public record LocalDashboard(DashboardServer server, DashboardPoller poller)
      implements AutoCloseable {
    @Override
    public void close() throws InterruptedException {
      poller.abort();
      server.close();
    }
  }

  private DashboardLauncher() {}

  /** Starts a poller whose pages show the configs of the active runs in {@code directories}. */
  public static DashboardPoller startPoller(Topics topics, List<RunDirectory> directories) {
    DashboardState state = new DashboardState(topics);
    ConfigRedactor redactor = new ConfigRedactor();
    for (RunDirectory directory : directories) {
      ObjectNode config = redactor.readRedactedConfig(directory);
      state.registerPolicy(config.path("policy").asText(), config);
    }
    return new DashboardPoller(topics, state);
  }

  /** Starts a server on loopback with a tab for each policy on {@code topics}. */
  public static LocalDashboard startForAllPolicies(
      Topics topics, List<RunDirectory> directories, Optional<Integer> port, URI flinkUri) {
    DashboardPoller poller = startPoller(topics, directories);
    return new LocalDashboard(
        startServer(poller, EmbeddedKafka.LOOPBACK, port, Optional.of(flinkUri)), poller);
  }

  /**
   * Starts a server for the state that {@code poller} maintains, without TLS or a token.
   *
   * @param port if empty, {@link #DEFAULT_PORT} if that is free, and otherwise any free port
   * @param flinkUri the Flink web UI that the dashboard links to
   */
  public static DashboardServer startServer(
      DashboardPoller poller, String host, Optional<Integer> port, Optional<URI> flinkUri) {
    return startServer(poller, host, port, flinkUri, Optional.empty());
  }

  /** Like {@link #startServer}, with a generated certificate and token. */
  public static SecuredServer startSecuredServer(
      DashboardPoller poller, String host, Optional<Integer> port, Optional<URI> flinkUri)
      throws IOException, GeneralSecurityException {
    // Reports a host that cannot be bound, before a certificate is issued for it.
    PortAllocator.resolvePort(host, port.orElse(0));
    ServerCertificate certificate = CertificateAuthority.inDefaultLocation().issueCertificate(host);
    DashboardServer.Tls tls =
        new DashboardServer.Tls(
            certificate.createSslContext(), ExternalListener.resolveAdvertisedHost(host));
    return new SecuredServer(
        startServer(poller, host, port, flinkUri, Optional.of(tls)), certificate.getFingerprint());
  }

  private static DashboardServer startServer(
      DashboardPoller poller,
      String host,
      Optional<Integer> port,
      Optional<URI> flinkUri,
      Optional<DashboardServer.Tls> tls) {
    int requestedPort = port.orElse(DEFAULT_PORT);
    try {
      return new DashboardServer(poller, new InetSocketAddress(host, requestedPort), flinkUri, tls);
    } catch (IOException | IllegalArgumentException e) {
      if (port.isEmpty()) {
        return startServer(poller, host, Optional.of(0), flinkUri, tls);
      }
      throw new InputException(
          "cannot listen on " + host + ":" + requestedPort + ": " + e.getMessage(), e);
    }
  }
}
