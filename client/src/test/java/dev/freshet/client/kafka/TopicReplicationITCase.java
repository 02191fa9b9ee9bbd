package dev.freshet.client.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.freshet.broker.EmbeddedKafka;
import dev.freshet.broker.PortAllocator;
import dev.freshet.client.Topics;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Properties;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.config.TopicConfig;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.metadata.storage.Formatter;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Creates topics on three brokers whose default replication factor is 1, and whose
 * min.insync.replicas is 2.
 */
class TopicReplicationITCase {
  private static final int BROKER_COUNT = 3;
  private static final List<KafkaRaftServer> SERVERS = new ArrayList<>();

  private static KafkaClientFactory clients;

  @BeforeAll
  static void startCluster(@TempDir Path directory) throws Exception {
    String clusterId = Uuid.randomUuid().toString();
    String controller = allocateAddress();
    for (int nodeId = 1; nodeId <= BROKER_COUNT; nodeId++) {
      String address = allocateAddress();
      String logDirectory = directory.resolve("node" + nodeId).toString();
      Properties properties = new Properties();
      try (InputStream defaults = EmbeddedKafka.class.getResourceAsStream("kafka.properties")) {
        properties.load(defaults);
      }
      properties.put("node.id", String.valueOf(nodeId));
      properties.put("log.dirs", logDirectory);
      properties.put("min.insync.replicas", "2");
      properties.put("process.roles", nodeId == 1 ? "broker,controller" : "broker");
      properties.put("controller.listener.names", "CONTROLLER");
      properties.put("controller.quorum.voters", "1@" + controller);
      properties.put(
          "listeners",
          "PLAINTEXT://" + address + (nodeId == 1 ? ",CONTROLLER://" + controller : ""));
      new Formatter()
          .setPrintStream(new PrintStream(OutputStream.nullOutputStream(), false, UTF_8))
          .setNodeId(nodeId)
          .setClusterId(clusterId)
          .setControllerListenerName("CONTROLLER")
          .setDirectories(List.of(logDirectory))
          .setMetadataLogDirectory(logDirectory)
          .run();
      SERVERS.add(new KafkaRaftServer(new KafkaConfig(properties, false), Time.SYSTEM));
      SERVERS.getLast().startup();
      clients = KafkaClientFactory.withDefaults(address);
    }
    try (TopicInspector inspector = new TopicInspector(new Topics(clients, "unused"))) {
      await()
          .atMost(Duration.ofMinutes(1))
          .until(() -> inspector.admin.describeCluster().nodes().get().size() == BROKER_COUNT);
    }
  }

  private static String allocateAddress() {
    return EmbeddedKafka.LOOPBACK + ":" + PortAllocator.findFreePort();
  }

  @AfterAll
  static void stopCluster() {
    for (KafkaRaftServer server : SERVERS.reversed()) {
      server.shutdown();
      server.awaitShutdown();
    }
  }

  @ParameterizedTest
  @CsvSource({", 3, 2", "2, 2, 2", "1, 1, 1"})
  void createsEveryTopicWithMatchingMinInSyncReplicas(
      Integer setting, int expectedReplicas, String expectedInSync) {
    String prefix = "replicas" + expectedReplicas;
    try (TopicInspector inspector = new TopicInspector(new Topics(clients, prefix))) {
      TopicProvisioner provisioner = new TopicProvisioner(inspector, Optional.ofNullable(setting));
      List<String> topics = new ArrayList<>(provisioner.validateJobTopics(2, 1));
      provisioner.provisionJobTopics(2, 1);
      topics.addAll(provisioner.provisionJoinTopic(2, false));

      // Metadata reaches the brokers at different times.
      await()
          .ignoreExceptions()
          .atMost(Duration.ofMinutes(1))
          .untilAsserted(() ->
              assertThat(topics)
                  .hasSize(10)
                  .allSatisfy(topic -> {
                    assertThat(inspector.describeTopic(topic).partitions())
                        .allSatisfy(partition ->
                            assertThat(partition.replicas()).hasSize(expectedReplicas));
                    assertThat(
                            inspector.getTopicConfig(
                                topic, TopicConfig.MIN_IN_SYNC_REPLICAS_CONFIG))
                        .isEqualTo(expectedInSync);
                  }));
    }
  }

  @Test
  void rejectsReplicationFactorAboveBrokerCount() {
    try (TopicInspector inspector = new TopicInspector(new Topics(clients, "excessive"))) {
      assertThatThrownBy(
              () -> new TopicProvisioner(inspector, Optional.of(4)).validateJobTopics(1, 1))
          .hasMessageContaining("4 replica(s) (topics.replication_factor)");
    }
  }
}
