package dev.freshet.schemas.decision;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.ValueValidator;
import dev.freshet.schemas.chunk.Chunk;
import java.io.IOException;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.format.DateTimeParseException;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * A reward for a decision, encoded as JSON.
 *
 * @param id the id of the decision
 * @param time when the reward occurred, in epoch milliseconds
 * @param event the deduplication key among the rewards of one decision and position
 * @param position the rewarded position of a ranking, from 0
 */
public record RewardRecord(
    String policy,
    String id,
    double value,
    Optional<Long> time,
    Optional<String> event,
    int position) {
  private static final int MAX_BYTES = 64 << 10;

  /** A date in 1973. Smaller values are rejected because they are probably epoch seconds. */
  private static final long MIN_EPOCH_MILLIS = 100_000_000_000L;

  private static final ObjectMapper JSON =
      new ObjectMapper().enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

  public RewardRecord(
      String policy, String id, double value, Optional<Long> time, Optional<String> event) {
    this(policy, id, value, time, event, 0);
  }

  public RewardRecord {
    position = toPosition(position);
    DecisionRecord.validateId(id);
    if (!Float.isFinite((float) value)) {
      throw new InputException("a reward's value must be a finite number, not " + value);
    }
  }

  /**
   * Converts {@code number}; throws {@link InputException} unless a ranking can have that position.
   */
  public static int toPosition(double number) {
    if (number < 0 || number >= CandidateSpace.MAX_POSITIONS || number != (int) number) {
      throw new InputException(
          "invalid position="
              + ValueValidator.formatNumber((float) number)
              + "; expected an integer from 0 to "
              + (CandidateSpace.MAX_POSITIONS - 1));
    }
    return (int) number;
  }

  /** Returns {@code eventId}; throws {@link InputException} if it is blank or too long. */
  public static String validateEventId(String eventId) {
    // A blank id would merge distinct rewards.
    if (eventId.isBlank() || eventId.length() > Chunk.MAX_NAME_LENGTH) {
      throw new InputException(
          "invalid eventId="
              + InputException.quote(eventId)
              + "; expected 1 to "
              + Chunk.MAX_NAME_LENGTH
              + " characters, not all blank");
    }
    return eventId;
  }

  /**
   * Converts {@code time}; throws {@link InputException} if it is implausible, as after a confusion
   * of units.
   */
  public static long toEpochMillis(Instant time) {
    if (time.isBefore(Instant.ofEpochMilli(MIN_EPOCH_MILLIS))
        || time.isAfter(Instant.ofEpochSecond(MIN_EPOCH_MILLIS))) {
      throw new InputException(
          "invalid time="
              + time
              + "; expected a year from 1974 to 5137: check whether the value is in seconds or milliseconds");
    }
    return time.toEpochMilli();
  }

  public byte[] encode() {
    ObjectNode json =
        JSON.createObjectNode().put("policy", policy).put("id", id).put("value", value);
    time.ifPresent(millis -> json.put("time", millis));
    event.ifPresent(name -> json.put("event", name));
    if (position > 0) {
      json.put("position", position);
    }
    return json.toString().getBytes(UTF_8);
  }

  /**
   * Decodes a JSON reward, ignoring unknown keys; throws {@link InputException} if it is invalid.
   */
  public static RewardRecord decode(byte[] bytes) {
    return decode(bytes, policy -> true);
  }

  /**
   * Like {@link #decode(byte[])}, but ignores the position unless {@code ranksCandidates} accepts
   * the policy's name, because other producers may use that key for their own purposes.
   */
  public static RewardRecord decode(byte[] bytes, Predicate<String> ranksCandidates) {
    if (bytes.length > MAX_BYTES) {
      throw new InputException(
          "a reward record may have at most " + MAX_BYTES + " bytes, not " + bytes.length);
    }
    JsonNode json;
    try {
      json = JSON.readTree(bytes);
    } catch (IOException e) {
      throw new InputException("the record is neither a decision nor a reward in JSON", e);
    }
    if (!json.path("value").isNumber()) {
      throw new InputException("a reward needs a number as its \"value\"");
    }
    boolean hasPosition =
        json.hasNonNull("position") && ranksCandidates.test(readIdentifier(json, "policy"));
    if (hasPosition && !json.path("position").isNumber()) {
      throw new InputException("a reward needs an integer as its \"position\"");
    }
    return new RewardRecord(
        readIdentifier(json, "policy"),
        readIdentifier(json, "id"),
        json.path("value").asDouble(),
        json.hasNonNull("time")
            ? Optional.of(parseEpochMillis(json.path("time")))
            : Optional.empty(),
        json.hasNonNull("event") ? Optional.of(readIdentifier(json, "event")) : Optional.empty(),
        hasPosition ? toPosition(json.path("position").asDouble()) : 0);
  }

  private static String readIdentifier(JsonNode json, String key) {
    JsonNode name = json.path(key);
    if (!name.isTextual() && !name.isIntegralNumber()) {
      throw new InputException("a reward needs a string or an integer as its \"" + key + "\"");
    }
    return name.asText();
  }

  private static long parseEpochMillis(JsonNode time) {
    try {
      return time.isNumber() && time.asLong() >= MIN_EPOCH_MILLIS
          ? time.asLong()
          : OffsetDateTime.parse(time.asText()).toInstant().toEpochMilli();
    } catch (DateTimeParseException | ArithmeticException e) {
      throw new InputException(
          "a reward's \"time\" must be milliseconds since 1970, or like 2030-01-31T12:00:00Z, not "
              + InputException.quote(time.toString()),
          e);
    }
  }
}
