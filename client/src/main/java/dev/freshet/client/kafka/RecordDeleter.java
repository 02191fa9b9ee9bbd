package dev.freshet.client.kafka;

import java.util.Map;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.TopicConfig;

/** Deletes the oldest records of topics, and controls when their segments roll. Internal API. */
public final class RecordDeleter {
  private static final String SHORT_SEGMENT_MILLIS = "500";

  private final TopicInspector inspector;

  public RecordDeleter(TopicInspector inspector) {
    this.inspector = inspector;
  }

  /** Deletes the records of {@code partition} before {@code offset}. */
  public void deleteRecords(TopicPartition partition, long offset) {
    inspector.awaitResult(
        inspector
            .admin
            .deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(offset)))
            .all());
  }

  /**
   * Makes the segments of {@code topic} roll after half a second, or restores the broker's default.
   * Kafka frees only whole segments, and {@code segment.bytes} cannot be below the largest record.
   */
  public void setShortSegments(String topic, boolean enabled) {
    AlterConfigOp change =
        new AlterConfigOp(
            new ConfigEntry(TopicConfig.SEGMENT_MS_CONFIG, SHORT_SEGMENT_MILLIS),
            enabled ? AlterConfigOp.OpType.SET : AlterConfigOp.OpType.DELETE);
    inspector.alterTopicConfig(topic, change);
  }
}
