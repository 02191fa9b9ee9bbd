package dev.freshet.client.admin;

import dev.freshet.client.Topics;
import dev.freshet.client.kafka.PartitionConsumer;
import dev.freshet.client.kafka.TopicInspector;
import dev.freshet.schemas.codec.AvroCodec;
import dev.freshet.schemas.wire.DeadLetter;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/** Reads the dead-letters topic, which describes the records that the job rejected. */
public final class DeadLetterReader {
  private DeadLetterReader() {}

  /**
   * Passes each existing dead letter to {@code action}, oldest first. Duplicates written after a
   * restore are skipped.
   */
  public static void readDeadLetters(Topics topics, Consumer<DeadLetter> action) {
    long endOffset;
    try (TopicInspector inspector = new TopicInspector(topics)) {
      endOffset = inspector.getEndOffsets(topics.deadLetters()).get(0);
    }
    Consumer<byte @Nullable []> decoder = createDecoder(action);
    try (PartitionConsumer consumer =
        new PartitionConsumer(
            topics.kafka().createNonBlockingConsumer(),
            new TopicPartition(topics.deadLetters(), 0))) {
      consumer.readUntil(endOffset, record -> decoder.accept(record.value()));
    }
  }

  /**
   * Returns a consumer of the topic's record values that passes each dead letter to {@code action}
   * once, and ignores other records.
   */
  public static Consumer<byte @Nullable []> createDecoder(Consumer<DeadLetter> action) {
    Set<List<Object>> seenPositions = new HashSet<>();
    return value -> {
      if (value == null || !AvroCodec.DEAD_LETTER.canDecode(value)) {
        return;
      }
      DeadLetter deadLetter = AvroCodec.DEAD_LETTER.decode(value);
      if (seenPositions.add(
          List.of(deadLetter.getTopic(), deadLetter.getPartition(), deadLetter.getOffset()))) {
        action.accept(deadLetter);
      }
    };
  }
}
