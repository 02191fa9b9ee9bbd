package dev.freshet.cli;

import static dev.freshet.testkit.Await.waitUntil;
import static dev.freshet.testkit.TestDirectories.createTempDirectory;
import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.broker.ExternalListener;
import dev.freshet.client.Topics;
import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.client.kafka.KafkaClientProperties;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/**
 * A broker with SASL over TLS, and ACLs. User "admin" and clients of the plaintext listener are
 * superusers. Users "job" and "actor" start with no permissions.
 */
final class SecuredKafka {
  static final String SECRET = "s3cr3t-7c1e5b";
  private static final String PLAIN_LOGIN_MODULE =
      "org.apache.kafka.common.security.plain.PlainLoginModule required ";

  private SecuredKafka() {}

  static Path createKeyDirectory() throws Exception {
    Path directory = createTempDirectory();
    String keytool = Path.of(System.getProperty("java.home"), "bin", "keytool").toString();
    for (String command :
        List.of(
            "-genkeypair -keyalg EC -dname CN=broker -ext san=ip:127.0.0.1",
            "-exportcert -rfc -file broker.pem")) {
      String line = command + " -alias broker -keystore broker.p12 -storepass " + SECRET;
      assertThat(
              new ProcessBuilder(
                      Stream.concat(Stream.of(keytool), Stream.of(line.split(" "))).toList())
                  .directory(directory.toFile())
                  .start()
                  .waitFor())
          .isZero();
    }
    return directory;
  }

  static EmbeddedKafka start(Path directory) throws Exception {
    return new EmbeddedKafka(
        directory.resolve("log"),
        new ExternalListener(
            EmbeddedKafka.LOOPBACK,
            0,
            "SASL_SSL",
            Map.of(
                ExternalListener.PROPERTY_PREFIX + "sasl.enabled.mechanisms",
                "PLAIN",
                ExternalListener.PROPERTY_PREFIX + "plain.sasl.jaas.config",
                PLAIN_LOGIN_MODULE
                    + "user_admin=\"%1$s\" user_job=\"%1$s\" user_actor=\"%1$s\";"
                        .formatted(SECRET),
                "ssl.keystore.location",
                directory.resolve("broker.p12").toString(),
                "ssl.keystore.password",
                SECRET,
                "authorizer.class.name",
                "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                "super.users",
                "User:ANONYMOUS;User:admin")));
  }

  /** Writes a user's client properties, including three that Freshet must override or ignore. */
  static Path writeClientProperties(Path directory, String user, String password)
      throws IOException {
    return Files.writeString(
        createTempDirectory().resolve("client.properties"),
        """
        security.protocol=SASL_SSL
        sasl.mechanism=PLAIN
        sasl.jaas.config=%s username="%s" password="%s";
        ssl.truststore.type=PEM
        ssl.truststore.certificates=%s
        bootstrap.servers=127.0.0.1:1
        group.id=shared
        acks=1
        """
            .formatted(
                PLAIN_LOGIN_MODULE,
                user,
                password,
                String.join(" \\\n", Files.readAllLines(directory.resolve("broker.pem")))));
  }

  static Topics connectAs(String user, Path directory, EmbeddedKafka kafka, String prefix)
      throws IOException {
    return new Topics(
        new KafkaClientFactory(
            kafka.getExternalAddress().orElseThrow(),
            KafkaClientProperties.read(
                Optional.of(writeClientProperties(directory, user, SECRET)), Map.of())),
        prefix);
  }

  /** Grants user "actor" the permissions that the docs list for actors. */
  static void grantActorPermissions(Topics topics) throws Exception {
    try (Admin admin = topics.kafka().createAdmin(KafkaClientFactory.DEFAULT_TIMEOUT)) {
      grantPermission(
          admin, "actor", topics.transitions(), PatternType.LITERAL, AclOperation.WRITE);
      grantPermission(admin, "actor", topics.weights(), PatternType.LITERAL, AclOperation.READ);
      grantPermission(admin, "actor", topics.credits(), PatternType.LITERAL, AclOperation.READ);
    }
  }

  static void grantPermission(
      Admin admin, String user, String topic, PatternType pattern, AclOperation operation)
      throws Exception {
    AclBinding permission =
        new AclBinding(
            new ResourcePattern(ResourceType.TOPIC, topic, pattern),
            new AccessControlEntry("User:" + user, "*", operation, AclPermissionType.ALLOW));
    admin.createAcls(List.of(permission)).all().get();
    waitUntil(() -> !admin.describeAcls(permission.toFilter()).values().get().isEmpty());
  }

  static void assertNoFileContains(String secret, Path directory) throws IOException {
    assertThat(
            TestFiles.listModificationTimes(directory).keySet().stream()
                .filter(Files::isRegularFile))
        .isNotEmpty()
        .noneMatch(file -> TestFiles.readAsLatin1(file).contains(secret));
  }
}
