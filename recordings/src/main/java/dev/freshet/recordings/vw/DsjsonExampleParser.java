package dev.freshet.recordings.vw;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.recordings.vw.LoggedExample.Features;
import dev.freshet.schemas.InputException;
import java.util.Optional;

/** Parses DSJSON, which has a decision on each line. */
final class DsjsonExampleParser implements ExampleParser {
  private static final ObjectMapper JSON =
      new ObjectMapper().enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

  @Override
  public Optional<LoggedExample> parseLine(String line) {
    if (line.isBlank()) {
      return Optional.empty();
    }
    JsonNode event;
    try {
      event = JSON.readTree(line);
    } catch (JsonProcessingException e) {
      throw new InputException("invalid JSON: " + e.getOriginalMessage(), e);
    }
    if (event.has("_outcomes")) {
      throw new InputException(
          "the event has _outcomes; expected a contextual bandit's event, and not one of CCB or slates");
    }
    // A line with RewardValue is a reward that was not joined to a decision.
    boolean isUnlabeled =
        event.has("c") && !event.has("_label_cost") && !event.has("_label_probability");
    if (isUnlabeled || event.path("_skipLearn").asBoolean() || event.has("RewardValue")) {
      return Optional.empty();
    }
    JsonNode actions = event.path("c").path("_multi");
    if (!actions.isArray()) {
      throw new InputException("the event has no list of actions in c._multi");
    }
    return Optional.of(
        new LoggedExample(
            event.path("EventId").asText(),
            readFeatures(event.path("c")),
            actions.valueStream().map(DsjsonExampleParser::readFeatures).toList(),
            requireNumber(event, "_labelIndex").asInt(),
            requireNumber(event, "_label_cost").asDouble(),
            requireNumber(event, "_label_probability").asDouble()));
  }

  private static JsonNode requireNumber(JsonNode event, String key) {
    if (!event.path(key).isNumber()) {
      throw new InputException("the event needs a number as its " + key);
    }
    return event.path(key);
  }

  private static Features readFeatures(JsonNode object) {
    Features features = new Features();
    addFeatures("", "", object, features);
    return features;
  }

  /**
   * As in Vowpal Wabbit, the innermost object names the namespace, and keys with _ are metadata.
   */
  private static void addFeatures(
      String namespace, String name, JsonNode value, Features features) {
    if (value.isObject()) {
      value.forEachEntry((key, child) -> {
        if (!key.startsWith("_") || key.equals("_text")) {
          addFeatures(name, key, child, features);
        }
      });
    } else if (value.isArray()) {
      value.forEach(item -> addFeatures(namespace, name, item, features));
    } else if (!value.isNull()) {
      features.addFeature(
          namespace, name, value.isNumber() ? (Object) value.asDouble() : value.asText());
    }
  }
}
