package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runInProcess;
import static dev.freshet.testkit.Await.waitUntil;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.broker.PortAllocator;
import dev.freshet.client.Client;
import dev.freshet.client.Topics;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.environments.Environments;
import dev.freshet.environments.Simulators;
import dev.freshet.learning.LearnerConfig;
import dev.freshet.policy.Policy;
import dev.freshet.runtime.ClientFactory;
import dev.freshet.schemas.config.ConfigFile;
import dev.freshet.schemas.wire.Progress;
import dev.freshet.schemas.wire.Verb;
import dev.freshet.serving.InferenceProtocol;
import dev.freshet.serving.RemotePolicy;
import dev.freshet.testkit.Await;
import dev.freshet.testkit.JobHarness;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ServeITCase {
  private static final Path DQN = Path.of("../policy/src/test/resources/golden/dqn.safetensors");
  private static final float[] OBSERVATION = {0.5f, 5, -0.5f};

  private static CliProcess startServer(Map<String, String> environment, Object... arguments)
      throws IOException {
    return new CliProcess(
        List.of(), environment, Stream.concat(Stream.of("serve"), Stream.of(arguments)).toArray());
  }

  private static CliProcess startSubscribedServer(Topics topics, int port) throws IOException {
    return startServer(
        Map.of(),
        "--kafka",
        topics.servers(),
        "--prefix",
        topics.prefix(),
        "--policy",
        "p",
        "--port",
        port);
  }

  @Test
  void lockstepActorsSurviveServerRestart() throws Exception {
    int port = PortAllocator.findFreePort();
    LearnerConfig config =
        LearnerConfig.read(
            ConfigFile.read(
                Path.of("../examples/cartpole-ppo.yaml"),
                List.of("policy=p", "staleness.max_lag=0", "actors.inference=localhost:" + port)),
            Environments.spaces());
    try (JobHarness harness = new JobHarness(config);
        CliProcess first = startSubscribedServer(harness.topics, port);
        Simulators actors =
            new Simulators(
                config.general(),
                ClientFactory.createClient(config.general(), harness.topics, null),
                2,
                0,
                8000)) {
      harness.await(progress -> actors.running() && progress.getUpdates() > 3);
      first.process.destroy();
      long before = first.awaitJson().get("rows").asLong();
      try (CliProcess second = startSubscribedServer(harness.topics, port)) {
        Progress end = harness.awaitIdle(8000);
        assertThat(end.getLedger().getStale()).isLessThan(300);
        second.process.destroy();
        JsonNode counts = second.awaitJson();
        assertThat(before + counts.get("rows").asLong()).isEqualTo(8000);
        // An actor sends its eight environments' observations in one request.
        assertThat(counts.get("answered").asLong()).isLessThan(counts.get("rows").asLong() / 4);

        try (CliProcess file = startServer(Map.of(), DQN, "--port", port);
            Client client = ClientFactory.createClient(config.general(), harness.topics, null)) {
          file.awaitStderr("serving");
          assertThatThrownBy(client::awaitPolicy).hasMessageContaining("serves a file");
        }
      }
    }
  }

  @Test
  void runsSelfPlayGenerationsByCommand() throws Exception {
    int port = PortAllocator.findFreePort();
    LearnerConfig config =
        LearnerConfig.read(
            ConfigFile.read(
                Path.of("../examples/tic-tac-toe.yaml"),
                List.of(
                    "policy=p", "algorithm.simulations=8", "actors.inference=localhost:" + port)),
            Environments.spaces());
    try (JobHarness harness = new JobHarness(config);
        CliProcess server = startSubscribedServer(harness.topics, port);
        ControlClient control = new ControlClient(harness.topics, "p")) {
      harness.await(progress -> true);
      control.executeCommand(Verb.COLLECT, "", Await.DEFAULT_TIMEOUT);
      try (Simulators actors =
          new Simulators(
              config.general(),
              ClientFactory.createClient(config.general(), harness.topics, null),
              2,
              0,
              Long.MAX_VALUE)) {
        for (int generation = 1; generation <= 2; generation++) {
          long steps = harness.await(progress -> true).getLedger().getAdmitted() + 1500;
          harness.await(progress -> actors.running() && progress.getLedger().getAdmitted() > steps);
          control.executeCommand(Verb.PAUSE, "", Await.DEFAULT_TIMEOUT);
          assertThat(control.executeCommand(Verb.TRAIN, "20", Await.DEFAULT_TIMEOUT).getVersion())
              .isEqualTo(20L * generation);
          assertThat(
                  control
                      .executeCommand(Verb.SAVE, "generation-" + generation, Await.DEFAULT_TIMEOUT)
                      .getVersion())
              .isEqualTo(20L * generation);
          long version = 20L * generation;
          waitUntil(() -> actors.getPolicy().orElseThrow().version() == version);
          control.executeCommand(Verb.COLLECT, "", Await.DEFAULT_TIMEOUT);
        }
      }
      Progress end = harness.await(progress -> true);
      assertThat(end.getLedger().getAdmitted())
          .as(server.readStderr())
          .isEqualTo(end.getLedger().getReceived());
    }
  }

  @Test
  void requiresTlsAndTokenOffLoopback() {
    assertThat(runInProcess("serve", DQN, "--listen", "0.0.0.0").getValidationError())
        .contains("--tls-cert", "FRESHET_SERVE_TOKEN", "--insecure");
  }

  @Test
  void authenticatesTokenOverTlsAndExportsMetrics() throws Exception {
    Path directory = createTempDirectory();
    createCertificate(directory);
    int port = PortAllocator.findFreePort();
    int metricsPort = PortAllocator.findFreePort();
    String address = "tls://localhost:" + port;
    Map<String, String> caOnly =
        Map.of("FRESHET_SERVE_CA", directory.resolve("cert.pem").toString());
    Map<String, String> caAndToken = new HashMap<>(caOnly);
    caAndToken.put(InferenceProtocol.TOKEN_VARIABLE, UUID.randomUUID().toString());
    try (CliProcess server =
            startServer(
                caAndToken,
                DQN,
                "--port",
                port,
                "--metrics-port",
                metricsPort,
                "--tls-cert",
                directory.resolve("cert.pem"),
                "--tls-key",
                directory.resolve("key.pem"));
        RemotePolicy authorized = new RemotePolicy(address, caAndToken, Await.DEFAULT_TIMEOUT);
        RemotePolicy withoutToken = new RemotePolicy(address, caOnly, Await.DEFAULT_TIMEOUT);
        RemotePolicy withoutCa = new RemotePolicy(address, Map.of(), Await.DEFAULT_TIMEOUT)) {
      assertThat(authorized.outputs(OBSERVATION))
          .containsExactly(Policy.load(DQN).outputs(OBSERVATION), within(1e-5f));
      assertThatThrownBy(withoutToken::metadata).hasMessageContaining("needs its token");
      assertThatThrownBy(withoutCa::metadata).hasMessageContaining("certification path");
      assertThat(URI.create("http://127.0.0.1:" + metricsPort + "/ready").toURL().openStream())
          .isEmpty();
      assertThat(URI.create("http://127.0.0.1:" + metricsPort + "/metrics").toURL().openStream())
          .asString(UTF_8)
          .contains(
              "freshet_serve_batch_rows_count 1",
              "freshet_serve_wait_seconds_count 1",
              "freshet_serve_busy_seconds_total");
      assertThat(server.readStderr())
          .doesNotContain(caAndToken.get(InferenceProtocol.TOKEN_VARIABLE));
    }
  }

  private static void createCertificate(Path directory) throws Exception {
    Path store = directory.resolve("store.p12");
    new CliProcess(
            CliProcess.buildCommand(
                Stream.of(Path.of(CliProcess.JAVA).resolveSibling("keytool").toString()),
                "-genkeypair",
                "-keyalg",
                "EC",
                "-dname",
                "CN=localhost",
                "-ext",
                "san=dns:localhost",
                "-storepass",
                "secret",
                "-keystore",
                store),
            Map.of())
        .awaitOutput();
    KeyStore keys = KeyStore.getInstance(store.toFile(), "secret".toCharArray());
    writePem(
        directory.resolve("cert.pem"), "CERTIFICATE", keys.getCertificate("mykey").getEncoded());
    writePem(
        directory.resolve("key.pem"),
        "PRIVATE KEY",
        keys.getKey("mykey", "secret".toCharArray()).getEncoded());
  }

  private static void writePem(Path file, String label, byte[] bytes) throws IOException {
    Files.writeString(
        file,
        "-----BEGIN %1$s-----\n%2$s\n-----END %1$s-----\n"
            .formatted(label, Base64.getMimeEncoder().encodeToString(bytes)));
  }
}
