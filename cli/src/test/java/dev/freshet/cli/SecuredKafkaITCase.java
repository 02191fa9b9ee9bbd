package dev.freshet.cli;

import static dev.freshet.cli.CliInvocation.runForJson;
import static dev.freshet.cli.CliInvocation.runInProcess;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.broker.PortAllocator;
import dev.freshet.client.Topics;
import dev.freshet.client.admin.ControlClient;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.client.kafka.TopicProvisioner;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class SecuredKafkaITCase {
  private static final String CARTPOLE = "../examples/cartpole-dqn.yaml";

  private static Path keyDirectory;
  private static EmbeddedKafka broker;
  private static String externalAddress;

  @BeforeAll
  static void startBroker() throws Exception {
    keyDirectory = SecuredKafka.createKeyDirectory();
    broker = SecuredKafka.start(keyDirectory);
    externalAddress = broker.getExternalAddress().orElseThrow();
  }

  @AfterAll
  static void stopBroker() {
    broker.close();
  }

  private static Topics connectAs(String user, String prefix) throws IOException {
    return SecuredKafka.connectAs(user, keyDirectory, broker, prefix);
  }

  private static void provisionTopics(Topics topics) {
    try (TopicInspector inspector = new TopicInspector(topics)) {
      new TopicProvisioner(inspector).provisionJobTopics(1, 2 << 20);
    }
  }

  @Test
  void trainsOverSaslTlsWithoutLoggingSecrets() throws Exception {
    Path runDirectory = createTempDirectory();
    Path clientProperties =
        SecuredKafka.writeClientProperties(keyDirectory, "admin", SecuredKafka.SECRET);
    Path propertiesWithReference =
        SecuredKafka.writeClientProperties(keyDirectory, "admin", "${env:BROKER_PASSWORD}");
    assertThat(
            runInProcess(
                    "status",
                    "--kafka",
                    externalAddress,
                    "--policy",
                    "p",
                    "--kafka-config",
                    propertiesWithReference)
                .getValidationError())
        .contains(
            "sasl.jaas.config refers to environment variable BROKER_PASSWORD, which is not set");
    try (CliProcess train =
        new CliProcess(
            List.of("-Dfreshet.log.level=debug"),
            Map.of("BROKER_PASSWORD", SecuredKafka.SECRET),
            new Object[] {
              "train",
              CARTPOLE,
              "--kafka",
              externalAddress,
              "--kafka-config",
              propertiesWithReference,
              "--out",
              runDirectory,
              "--set",
              "stop.env_steps=1200"
            })) {
      assertThat(train.awaitJson().at("/ledger/admitted").asInt()).isEqualTo(1200);
      assertThat(train.readStderr()).doesNotContain(SecuredKafka.SECRET);
    }
    assertThat(TestFiles.readAsLatin1(runDirectory.resolve("freshet.log")))
        .contains("sasl.jaas.config = [hidden]");
    SecuredKafka.assertNoFileContains(SecuredKafka.SECRET, runDirectory);
    assertThat(
            runForJson(
                    "export",
                    "--from",
                    runDirectory,
                    "--kafka-config",
                    clientProperties,
                    "--to",
                    createTempDirectory().resolve("a.csv"))
                .get("steps")
                .asInt())
        .isEqualTo(1200);
  }

  @Test
  void reportsWrongPasswordAndDoesNotEchoMalformedOne() throws Exception {
    Path wrong = SecuredKafka.writeClientProperties(keyDirectory, "admin", "other");
    assertThat(
            runInProcess(
                    "status", "--kafka", externalAddress, "--policy", "p", "--kafka-config", wrong)
                .err())
        .contains("rejected this client: Authentication failed");
    CliInvocation act =
        runInProcess("act", CARTPOLE, "--kafka", externalAddress, "--kafka-config", wrong);
    assertThat(act.exitCode()).isEqualTo(1);
    assertThat(act.err()).contains("rejected this client: Authentication failed");
    Path misquoted = SecuredKafka.writeClientProperties(keyDirectory, "admin", "a\"hidden\"b");
    assertThat(
            runInProcess(
                    "status",
                    "--kafka",
                    externalAddress,
                    "--policy",
                    "p",
                    "--kafka-config",
                    misquoted)
                .getValidationError())
        .contains("sasl.jaas.config must be like")
        .doesNotContain("hidden");
  }

  @Test
  void reportsMissingPermission() throws Exception {
    Topics actor = connectAs("actor", "limited");
    assertThatThrownBy(() -> provisionTopics(actor))
        .hasMessageStartingWith(
            "topic limited.transitions is missing or not visible to this user, and cannot be created");
    Topics job = connectAs("admin", "limited");
    provisionTopics(job);
    SecuredKafka.grantActorPermissions(job);
    assertThatThrownBy(() -> provisionTopics(actor))
        .hasMessage("this Kafka user needs [READ, DESCRIBE_CONFIGS] on topic limited.transitions");
  }

  @Test
  void externalListenerRequiresTlsAndGeneratedPassword() throws Exception {
    Path runDirectory = createTempDirectory();
    Path home = createTempDirectory();
    Path clientProperties = home.resolve(".config/freshet/listen.properties");
    int port = PortAllocator.findFreePort();
    String address = "127.0.0.1:" + port;
    try (CliProcess train =
        new CliProcess(
            List.of("-Duser.home=" + home),
            "train",
            CARTPOLE,
            "--out",
            runDirectory,
            "--listen",
            "127.0.0.1",
            "--port",
            port,
            "--set",
            "actors.count=0",
            "--set",
            "stop.env_steps=1200")) {
      train.awaitStderr("waiting for actors");
      assertThat(train.readStderr()).contains(clientProperties + ", and --kafka " + address);
      assertThat(Files.getPosixFilePermissions(clientProperties))
          .isEqualTo(PosixFilePermissions.fromString("rw-------"));
      assertThatThrownBy(
              () -> new ControlClient(new Topics(address), "cartpole", Duration.ofSeconds(2)))
          .hasMessageContaining("if it requires TLS or authentication");

      String secret =
          Files.readString(clientProperties).replaceFirst("(?s).*password=\"(\\w+)\".*", "$1");
      Path wrong =
          Files.writeString(
              home.resolve("wrong"), Files.readString(clientProperties).replace(secret, "guess"));
      assertThat(
              runInProcess(
                      "status", "--kafka", address, "--policy", "cartpole", "--kafka-config", wrong)
                  .err())
          .contains("rejected this client");
      assertThat(clientProperties).content().contains("security.protocol=SASL_SSL");
      Path untrusting =
          Files.writeString(
              home.resolve("untrusting"),
              Files.readString(clientProperties).replaceAll("ssl\\.truststore.*", ""));
      assertThat(
              runInProcess(
                      "status",
                      "--kafka",
                      address,
                      "--policy",
                      "cartpole",
                      "--kafka-config",
                      untrusting)
                  .err())
          .contains("SSL handshake failed");

      runForJson(
          "act",
          CARTPOLE,
          "--kafka",
          address,
          "--kafka-config",
          clientProperties,
          "--set",
          "stop.env_steps=1200");
      assertThat(train.awaitJson().at("/ledger/admitted").asInt()).isEqualTo(1200);
      assertThat(train.readStderr()).doesNotContain(secret);
      SecuredKafka.assertNoFileContains(secret, runDirectory);
    }
  }
}
