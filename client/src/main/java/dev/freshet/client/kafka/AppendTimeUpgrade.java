package dev.freshet.client.kafka;

import static org.apache.kafka.common.config.TopicConfig.MESSAGE_TIMESTAMP_TYPE_CONFIG;

import dev.freshet.client.FailureException;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.errors.ApiException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Switches an existing topic to the broker's timestamps. With a producer's timestamps, Kafka
 * rejects the records of a clock that is over an hour ahead, and retention deletes those of a clock
 * that is behind too early.
 */
final class AppendTimeUpgrade {
  static final String APPEND_TIME = "LogAppendTime";

  private static final Logger LOG = LoggerFactory.getLogger(AppendTimeUpgrade.class);

  private AppendTimeUpgrade() {}

  /**
   * Applies the timestamp type of {@code expected} to the existing topic. It only warns if the
   * topic sets another type explicitly, or if Kafka rejects the change.
   */
  static void upgradeTopic(TopicInspector inspector, NewTopic expected) {
    if (!APPEND_TIME.equals(expected.configs().get(MESSAGE_TIMESTAMP_TYPE_CONFIG))) {
      return;
    }
    String topic = expected.name();
    ConfigEntry actual = inspector.getTopicConfigEntry(topic, MESSAGE_TIMESTAMP_TYPE_CONFIG);
    if (APPEND_TIME.equals(actual.value())) {
      return;
    }
    if (actual.source() == ConfigEntry.ConfigSource.DYNAMIC_TOPIC_CONFIG) {
      logWarning(topic, "it is set explicitly");
      return;
    }
    AlterConfigOp change =
        new AlterConfigOp(
            new ConfigEntry(MESSAGE_TIMESTAMP_TYPE_CONFIG, APPEND_TIME), AlterConfigOp.OpType.SET);
    try {
      inspector.alterTopicConfig(topic, change);
    } catch (FailureException | ApiException e) {
      logWarning(topic, String.valueOf(e.getMessage()));
    }
  }

  private static void logWarning(String topic, String reason) {
    LOG.warn(
        "topic {} keeps {}=CreateTime ({}), so it rejects clients whose clock is ahead; set it to {}",
        topic,
        MESSAGE_TIMESTAMP_TYPE_CONFIG,
        reason,
        APPEND_TIME);
  }
}
