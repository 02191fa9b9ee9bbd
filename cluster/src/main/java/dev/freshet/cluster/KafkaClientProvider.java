package dev.freshet.cluster;

import dev.freshet.client.kafka.KafkaClientFactory;
import java.util.Map;

/** Supplies the client properties, such as those of TLS and SASL, for external Kafka brokers. */
@FunctionalInterface
public interface KafkaClientProvider {
  /**
   * Returns a factory of clients for some brokers.
   *
   * @param bootstrapServers comma-separated {@code host:port} addresses
   */
  KafkaClientFactory createClientFactory(String bootstrapServers);

  /**
   * Uses the file that {@code FRESHET_KAFKA_CONFIG} names, and the other {@code FRESHET_KAFKA_*}
   * variables.
   */
  static KafkaClientProvider fromEnvironment() {
    return KafkaClientFactory::fromEnvironment;
  }

  /**
   * Uses the given properties, and ignores the environment.
   *
   * @param properties Kafka client properties, such as {@code security.protocol}
   */
  static KafkaClientProvider fromProperties(Map<String, String> properties) {
    Map<String, String> copy = Map.copyOf(properties);
    return bootstrapServers -> new KafkaClientFactory(bootstrapServers, copy);
  }
}
