package dev.freshet.cli;

import static dev.freshet.testkit.SharedClusterExtension.allocateTopics;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.broker.CertificateAuthority;
import dev.freshet.broker.PortAllocator;
import dev.freshet.testkit.Await;
import java.io.IOException;
import java.io.InputStream;
import java.net.CookieManager;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.KeyStore;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.List;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLHandshakeException;
import javax.net.ssl.TrustManagerFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SecuredDashboardITCase {
  @Test
  void listenRequiresTlsAndToken(@TempDir Path home) throws Exception {
    int port = PortAllocator.findFreePort();
    String root = "https://127.0.0.1:" + port + "/";
    try (CliProcess dashboard =
        new CliProcess(
            List.of("-Duser.home=" + home),
            "dashboard",
            "--kafka",
            allocateTopics().servers(),
            "--listen",
            "127.0.0.1",
            "--port",
            port)) {
      dashboard.awaitStderr("fingerprint is \\w{64}");
      String url =
          Await.withDefaults()
              .until(dashboard::readStdout, output -> output.contains("}"))
              .replaceFirst("(?s).*\"(https.*)\".*", "$1");
      assertThat(url).startsWith(root + "?token=");
      Path keyStore = home.resolve(".config/freshet/listen-authority.p12");
      assertThat(Files.getPosixFilePermissions(keyStore))
          .isEqualTo(PosixFilePermissions.fromString("rw-------"));

      try (HttpClient untrusting = HttpClient.newHttpClient();
          HttpClient browser = createBrowser(new CertificateAuthority(keyStore))) {
        assertThatThrownBy(() -> sendRequest(untrusting, url))
            .isInstanceOf(SSLHandshakeException.class);
        for (String path : List.of("", "states", "missing", "?token=incorrect", "?token=")) {
          assertThat(sendRequest(browser, root + path).statusCode()).as(path).isEqualTo(401);
        }
        HttpResponse<?> page = sendRequest(browser, url);
        assertThat(page.statusCode()).isEqualTo(200);
        byte[] certificate = page.sslSession().orElseThrow().getPeerCertificates()[0].getEncoded();
        assertThat(dashboard.readStderr())
            .contains(
                HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(certificate)));
        assertThat(sendRequest(browser, root + "states").statusCode())
            .as("with the cookie")
            .isEqualTo(200);
      }
    }
  }

  private static HttpClient createBrowser(CertificateAuthority authority) throws Exception {
    KeyStore trusted = KeyStore.getInstance("PKCS12");
    trusted.load(null, null);
    trusted.setCertificateEntry("authority", authority.getCertificate());
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(trusted);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(null, trust.getTrustManagers(), null);
    return HttpClient.newBuilder().sslContext(context).cookieHandler(new CookieManager()).build();
  }

  /** Discards the body, which is endless for the stream of states. */
  private static HttpResponse<?> sendRequest(HttpClient client, String url)
      throws IOException, InterruptedException {
    HttpResponse<InputStream> response =
        client.send(
            HttpRequest.newBuilder(URI.create(url)).build(),
            HttpResponse.BodyHandlers.ofInputStream());
    response.body().close();
    return response;
  }
}
