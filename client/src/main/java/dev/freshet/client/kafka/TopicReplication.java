package dev.freshet.client.kafka;

import dev.freshet.client.FailureException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.kafka.clients.admin.Config;
import org.apache.kafka.clients.admin.CreateTopicsOptions;
import org.apache.kafka.clients.admin.CreateTopicsResult;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.config.TopicConfig;
import org.apache.kafka.common.errors.ApiException;

/**
 * The replication of new topics. With 3 replicas, of which 2 must be in sync, a write survives the
 * loss of any broker, and writes continue.
 */
record TopicReplication(int replicaCount, int minInSyncReplicas) {
  private static final int MAX_DEFAULT_REPLICA_COUNT = 3;

  /**
   * Resolves {@code topics.replication_factor}. The default is never below the cluster's, because
   * the count of running brokers omits one that is restarting.
   */
  static TopicReplication resolve(
      TopicInspector inspector, Optional<Integer> setting, String missingTopic) {
    TopicReplication defaults = readClusterDefaults(inspector, missingTopic);
    int brokerCount = inspector.awaitResult(inspector.admin.describeCluster().nodes()).size();
    int replicaCount =
        setting.orElse(
            Math.max(defaults.replicaCount, Math.min(MAX_DEFAULT_REPLICA_COUNT, brokerCount)));
    return new TopicReplication(
        replicaCount,
        Math.clamp(defaults.minInSyncReplicas, Math.ceilDiv(replicaCount, 2), replicaCount));
  }

  /** Validates a topic's creation, which needs no permission to describe the brokers. */
  private static TopicReplication readClusterDefaults(TopicInspector inspector, String topic) {
    CreateTopicsResult result =
        inspector.admin.createTopics(
            List.of(new NewTopic(topic, Optional.of(1), Optional.empty())),
            new CreateTopicsOptions().validateOnly(true));
    try {
      Config config = inspector.awaitResult(result.config(topic));
      return new TopicReplication(
          inspector.awaitResult(result.replicationFactor(topic)),
          Optional.ofNullable(config.get(TopicConfig.MIN_IN_SYNC_REPLICAS_CONFIG))
              .map(entry -> Integer.parseInt(entry.value()))
              .orElse(1));
    } catch (FailureException | ApiException e) {
      // The actual creation reports the cause, with the settings that the topic needs.
      return new TopicReplication(1, 1);
    }
  }

  NewTopic applyTo(NewTopic topic) {
    Map<String, String> configs = new TreeMap<>(topic.configs());
    configs.put(TopicConfig.MIN_IN_SYNC_REPLICAS_CONFIG, String.valueOf(minInSyncReplicas));
    return new NewTopic(topic.name(), topic.numPartitions(), (short) replicaCount).configs(configs);
  }
}
