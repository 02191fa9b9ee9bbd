package dev.freshet.cluster;

import dev.freshet.client.kafka.KafkaClientFactory;
import dev.freshet.client.kafka.KafkaClientProperties;
import java.nio.file.Path;
import java.util.Optional;
import picocli.CommandLine.Option;

/** The command-line option that gives the client properties for external Kafka brokers. */
public final class KafkaOptions implements KafkaClientProvider {
  @Option(
      names = "--kafka-config",
      paramLabel = "FILE",
      description =
          "Kafka client properties, such as those of TLS and SASL (default: $FRESHET_KAFKA_CONFIG).")
  private Optional<Path> propertiesFile = Optional.empty();

  @Override
  public KafkaClientFactory createClientFactory(String bootstrapServers) {
    return new KafkaClientFactory(
        bootstrapServers, KafkaClientProperties.read(propertiesFile, System.getenv()));
  }
}
