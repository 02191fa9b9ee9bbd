package dev.freshet.jobs.join;

import dev.freshet.jobs.routing.AbstractDecodeOperator;
import dev.freshet.recordings.StoredRecord;
import dev.freshet.recordings.log.TopicMerger;
import dev.freshet.recordings.mapping.FieldExtractor;
import dev.freshet.recordings.mapping.MappedRecord;
import dev.freshet.recordings.playback.SourceRecord;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Chunk;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.chunk.ColumnPacker;
import dev.freshet.schemas.config.SourceSettings;
import dev.freshet.schemas.decision.DecisionRecord;
import dev.freshet.schemas.decision.RewardRecord;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Converts the records of a {@link MappedJoinInput} to events. A record that does not map becomes a
 * {@link JoinEvent.Kind#REFUSED} event. Not thread-safe.
 */
final class JoinEventMapper implements TopicMerger.RecordMapper<JoinEvent> {
  /** A record is held until its time, so a later one would block its partition for too long. */
  private static final long MAX_CLOCK_LEAD_MILLIS = 60_000;

  private final MappedJoinInput input;
  private final LongSupplier currentMillis;
  private final DecisionsTopicParser parser;
  private final Spaces spaces;
  private final List<Column> observationColumns;
  private final List<Column> stepColumns;

  /** Decisions come first, so a record of a shared topic is a reward only if it is no decision. */
  private final List<Mapping> mappings = new ArrayList<>();

  private record Mapping(
      String topic,
      FieldExtractor extractor,
      BiFunction<MappedRecord, StoredRecord, JoinEvent> converter) {}

  JoinEventMapper(MappedJoinInput input, LongSupplier currentMillis) {
    this.input = input;
    this.currentMillis = currentMillis;
    parser = new DecisionsTopicParser(input.configYamls());
    spaces = input.spaces();
    observationColumns = spaces.observationColumns();
    stepColumns = List.of(spaces.actionColumns().getFirst(), Column.REWARD, Column.LOG_PROB);
    SourceSettings decisions = input.settings().decisions();
    if (decisions != null) {
      Chunk.Origin origin = new Chunk.Origin(input.policy(), decisions.topic(), decisions.topic());
      mappings.add(
          new Mapping(
              decisions.topic(),
              new FieldExtractor(decisions),
              (fields, record) -> convertDecision(origin, fields, record)));
    }
    SourceSettings rewards = input.settings().rewards();
    if (rewards != null) {
      mappings.add(new Mapping(rewards.topic(), new FieldExtractor(rewards), this::convertReward));
    }
  }

  @Override
  public TopicMerger.@Nullable Timed<JoinEvent> mapRecord(String topic, StoredRecord record) {
    SourceRecord source = record.toSourceRecord(topic);
    JoinEvent event;
    try {
      event =
          topic.equals(input.decisionsTopic())
              ? parseOwnRecord(record)
              : convertRecord(source, record);
    } catch (InputException e) {
      event =
          JoinEvent.fromDeadLetter(
              AbstractDecodeOperator.createDeadLetter(source, String.valueOf(e.getMessage()))
                  .bytes());
    }
    return event == null ? null : new TopicMerger.Timed<>(event.arrivalTime(), event);
  }

  private @Nullable JoinEvent parseOwnRecord(StoredRecord record) {
    DecisionsTopicParser.PolicyEvent parsed =
        parser.parseRecord(record.value(), record.partition(), record.offset(), record.timestamp());
    return parsed.policy().equals(input.policy()) ? parsed.event() : null;
  }

  private @Nullable JoinEvent convertRecord(SourceRecord source, StoredRecord record) {
    for (Mapping mapping : mappings) {
      Optional<MappedRecord> fields =
          mapping.topic().equals(source.topic())
              ? mapping.extractor().extractFields(source)
              : Optional.empty();
      if (fields.isPresent()) {
        return mapping.converter().apply(fields.get(), record);
      }
    }
    return null;
  }

  /** The {@link DecisionSequencer} replaces the chunk's session and sequence number. */
  private JoinEvent convertDecision(Chunk.Origin origin, MappedRecord fields, StoredRecord record) {
    String id = fields.getId("id");
    long time = readTime(fields, record);
    float[] observation = fields.getVector(Column.OBSERVATION, spaces.observation());
    Map<Column, byte[]> columns =
        ColumnPacker.packRows(
            Column.OBSERVATION, observationColumns, new float[][] {observation, observation});
    float action = fields.getVector(Column.ACTION, spaces.action())[0];
    columns.putAll(
        ColumnPacker.packRows(
            "a decision",
            stepColumns,
            new float[][] {{action, 0, fields.getLogProbability("probability")}}));
    Chunk chunk =
        new Chunk(
            origin,
            0,
            time,
            Optional.of(id),
            fields.getVersion("version"),
            1,
            new Chunk.Ending(true, false, null),
            columns);
    return JoinEvent.fromDecision(
        new DecisionRecord(chunk), chunk.encode(), record.partition(), record.offset(), time);
  }

  private JoinEvent convertReward(MappedRecord fields, StoredRecord record) {
    long time = readTime(fields, record);
    RewardRecord reward =
        new RewardRecord(
            input.policy(),
            fields.getId("id"),
            fields.getNumber("reward"),
            fields.hasValue("time") ? Optional.of(time) : Optional.empty(),
            fields.hasValue("event_id") ? Optional.of(fields.getId("event_id")) : Optional.empty(),
            fields.hasValue("position")
                ? RewardRecord.toPosition(fields.getNumber("position"))
                : 0);
    return JoinEvent.fromReward(reward, record.partition(), record.offset(), time);
  }

  private long readTime(MappedRecord fields, StoredRecord record) {
    boolean hasTime = fields.hasValue("time");
    long time = hasTime ? fields.getTime("time") : record.timestamp();
    // The record's own timestamp gives a backlog the same limit as live traffic.
    long writeMillis =
        record.timestamp() > 0
            ? Math.min(record.timestamp(), currentMillis.getAsLong())
            : currentMillis.getAsLong();
    if (time <= TopicMerger.NO_TIME || time > writeMillis + MAX_CLOCK_LEAD_MILLIS) {
      throw new InputException(
          "%s is %s; expected a time after 1970 and at most %d s in the future when it was written; check the producer's clock"
              .formatted(
                  hasTime ? "field time" : "the Kafka timestamp",
                  Instant.ofEpochMilli(time),
                  MAX_CLOCK_LEAD_MILLIS / 1000));
    }
    return time;
  }
}
