package dev.freshet.client.kafka;

import static org.assertj.core.api.Assertions.assertThat;

import dev.freshet.client.Topics;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.common.config.provider.FileConfigProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class KafkaClientPropertiesTest {
  @TempDir Path directory;

  @Test
  void environmentVariablesOverrideConfigFile() throws IOException {
    Path file =
        Files.writeString(
            directory.resolve("c"),
            "\uFEFFsasl.mechanism=PLAIN\r\nsasl.jaas.config=a \\ \r\n  b=\"é\"; \r\n");
    Map<String, String> environment =
        Map.of(
            "FRESHET_KAFKA_CONFIG",
            file.toString(),
            "FRESHET_KAFKA_SASL_MECHANISM",
            "GSSAPI",
            "HOME",
            "/");
    assertThat(KafkaClientProperties.read(Optional.empty(), environment))
        .isEqualTo(Map.of("sasl.mechanism", "GSSAPI", "sasl.jaas.config", "a b=\"é\";"));
  }

  @Test
  void replacesSecretsFromVariablesWithReferences() throws IOException {
    Path file = Files.writeString(directory.resolve("c"), "ssl.key.password=from-file");
    Map<String, String> environment =
        Map.of(
            "FRESHET_KAFKA_SASL_JAAS_CONFIG", "module required password=\"secret\";\n",
            "FRESHET_KAFKA_SSL_KEYSTORE_PASSWORD", "${file:/secrets:password}",
            "FRESHET_KAFKA_SASL_MECHANISM", "PLAIN");
    Map<String, String> settings = KafkaClientProperties.read(Optional.of(file), environment);
    Map<String, String> replaced =
        KafkaClientProperties.replaceSecretsWithReferences(settings, environment);

    assertThat(replaced)
        .containsEntry("sasl.jaas.config", "${env:FRESHET_KAFKA_SASL_JAAS_CONFIG}")
        .containsEntry("ssl.keystore.password", "${file:/secrets:password}")
        .containsEntry("sasl.mechanism", "PLAIN");
    assertThat(KafkaClientProperties.listLiteralSecrets(settings))
        .containsExactly("sasl.jaas.config", "ssl.key.password");
    assertThat(KafkaClientProperties.listLiteralSecrets(replaced))
        .containsExactly("ssl.key.password");
  }

  @Test
  void leavesReferencesForKafkaToResolveAlongsideOtherProviders() {

    Properties properties =
        new KafkaClientFactory(
                "a:1",
                Map.of(
                    "ssl.key.password", "a${env:PATH}",
                    "config.providers", "file",
                    "config.providers.file.class", FileConfigProvider.class.getName()))
            .createConsumerProperties();

    assertThat(properties)
        .containsEntry("ssl.key.password", "a${env:PATH}")
        .containsEntry("config.providers", "file,env");
    assertThat(new AdminClientConfig(properties).getPassword("ssl.key.password").value())
        .isEqualTo("a" + System.getenv("PATH"));
  }

  @Test
  void appliesUserPropertiesExceptDeliveryGuarantees() {
    KafkaClientFactory kafka =
        new KafkaClientFactory(
            "a:1",
            Map.of(
                "linger.ms",
                "9",
                "acks",
                "0",
                "isolation.level",
                "read_uncommitted",
                "ssl.key.password",
                "x"));
    assertThat(kafka.createProducerProperties())
        .containsEntry("linger.ms", "9")
        .containsEntry("acks", "all");
    assertThat(kafka.createConsumerProperties()).containsEntry("isolation.level", "read_committed");
    assertThat(new Topics(kafka, "p").toString()).doesNotContain("password");
  }
}
