package dev.freshet.policy;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.policy.format.PolicyJson;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.ValueValidator;
import dev.freshet.schemas.chunk.Column;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.StreamSupport;
import org.jspecify.annotations.Nullable;

/**
 * Converts between flat values in a Gymnasium environment's own spaces and the encoded values that
 * networks and chunks use. An encoded {@code Discrete} starts at 0, and an encoded {@code
 * MultiDiscrete} is one-hot in an observation and starts at 0 in an action. The Python package
 * defines the JSON description. Immutable.
 */
public final class EnvSpaces {
  /** For a policy without a description, whose values need no conversion. */
  public static final EnvSpaces NONE = new EnvSpaces(null, List.of(), List.of());

  private final @Nullable String json;

  /** Each list is empty if its values need no conversion. */
  private final List<Segment> observationSegments;

  private final List<Segment> actionSegments;

  private enum Encoding {
    IDENTITY,
    INDEX,
    ONE_HOT
  }

  /**
   * Consecutive elements with one encoding: {@code size} unchanged floats, or one integer from
   * {@code start} to {@code start + size - 1}.
   */
  private record Segment(String name, Encoding encoding, int start, int size) {
    int getLength() {
      return encoding == Encoding.IDENTITY ? size : 1;
    }

    int getEncodedLength() {
      return encoding == Encoding.INDEX ? 1 : size;
    }

    int toIndex(float value) {
      double index = (double) value - start;
      if (!(index >= 0 && index < size && index == Math.rint(index))) {
        throw new InputException(
            "%s is %s; expected an integer from %s to %s"
                .formatted(name, ValueValidator.formatNumber(value), start, start + size - 1L));
      }
      return (int) index;
    }
  }

  private EnvSpaces(
      @Nullable String json, List<Segment> observationSegments, List<Segment> actionSegments) {
    this.json = json;
    this.observationSegments = observationSegments;
    this.actionSegments = actionSegments;
  }

  /** Parses {@code json}; throws {@link InputException} unless it describes {@code spaces}. */
  public static EnvSpaces parse(String json, Spaces spaces) {
    try {
      JsonNode root = PolicyJson.MAPPER.readTree(json);
      return new EnvSpaces(
          json,
          parseSegments(Column.OBSERVATION, spaces.observation(), root.path("observation")),
          parseSegments(Column.ACTION, spaces.action(), root.path("action")));
    } catch (IOException e) {
      throw new InputException(
          "env_spaces is " + InputException.quote(json) + "; expected JSON", e);
    }
  }

  private static List<Segment> parseSegments(String name, Space space, JsonNode node) {
    List<Segment> segments = new ArrayList<>();
    addSegments(name, space, node, segments);
    boolean isIdentity =
        segments.stream().allMatch(s -> s.start() == 0 && s.encoding() != Encoding.ONE_HOT);
    return isIdentity ? List.of() : List.copyOf(segments);
  }

  private static void addSegments(String name, Space space, JsonNode node, List<Segment> segments) {
    if (space instanceof Space.Parts composite) {
      composite
          .parts()
          .forEach((key, part) ->
              addSegments(name + "/" + key, part, findSubSpace(node, key), segments));
      return;
    }
    String type = node.path("type").asText();
    boolean matches = !type.isEmpty() && type.equals("discrete") == space instanceof Space.Discrete;
    if (type.equals("discrete")) {
      segments.add(new Segment(name, Encoding.INDEX, node.path("start").asInt(), space.outputs()));
      matches &= node.path("n").asInt() == space.outputs();
    } else if (space instanceof Space.MultiDiscrete multiDiscrete) {
      matches &= node.path("nvec").size() == space.width();
      for (int i = 0; i < space.width(); i++) {
        int count = multiDiscrete.counts().get(i);
        int start = node.path("start").path(i).asInt();
        segments.add(new Segment(name + "[" + i + "]", Encoding.INDEX, start, count));
        matches &= node.path("nvec").path(i).asInt() == count;
      }
    } else if (type.equals("multi_discrete")) {
      int[] sizes =
          StreamSupport.stream(node.path("nvec").spliterator(), false)
              .mapToInt(JsonNode::asInt)
              .toArray();
      for (int i = 0; i < sizes.length; i++) {
        int start = node.path("start").path(i).asInt();
        segments.add(new Segment(name + "[" + i + "]", Encoding.ONE_HOT, start, sizes[i]));
      }
      matches &=
          Arrays.stream(sizes).allMatch(size -> size > 0)
              && Arrays.stream(sizes).asLongStream().sum() == space.width();
    } else {
      segments.add(new Segment(name, Encoding.IDENTITY, 0, space.width()));
    }
    if (!matches) {
      throw new InputException(
          "env_spaces does not describe "
              + name
              + ", which is "
              + space
              + "; remove env_spaces from the config");
    }
  }

  /** Returns a missing node if the dict or tuple {@code node} has no sub-space {@code key}. */
  private static JsonNode findSubSpace(JsonNode node, String key) {
    JsonNode subSpaces = node.path("spaces");
    return subSpaces.path(
        IntStream.range(0, subSpaces.size())
            .filter(i ->
                key.equals(
                    node.has("keys") ? node.path("keys").path(i).asText() : String.valueOf(i)))
            .findFirst()
            .orElse(-1));
  }

  Optional<String> getJson() {
    return Optional.ofNullable(json);
  }

  /**
   * Encodes {@code observation}; throws {@link InputException} for an integer outside its space.
   */
  public float[] encodeObservation(float[] observation) {
    if (observationSegments.isEmpty()) {
      return observation;
    }
    ValueValidator.validateLength(
        Column.OBSERVATION,
        observation,
        observationSegments.stream().mapToInt(Segment::getLength).sum());
    float[] encoded =
        new float[observationSegments.stream().mapToInt(Segment::getEncodedLength).sum()];
    int offset = 0;
    int encodedOffset = 0;
    for (Segment segment : observationSegments) {
      switch (segment.encoding()) {
        case IDENTITY ->
            System.arraycopy(observation, offset, encoded, encodedOffset, segment.size());
        case INDEX -> encoded[encodedOffset] = segment.toIndex(observation[offset]);
        case ONE_HOT -> encoded[encodedOffset + segment.toIndex(observation[offset])] = 1;
      }
      offset += segment.getLength();
      encodedOffset += segment.getEncodedLength();
    }
    return encoded;
  }

  /** Converts the allowed actions of a discrete action space to indices. */
  public int[] encodeAllowedActions(int[] allowed) {
    return actionSegments.size() == 1
        ? Arrays.stream(allowed)
            .map(action -> actionSegments.getFirst().toIndex((float) action))
            .toArray()
        : allowed;
  }

  /** Converts an encoded {@code action} to the environment's action space. */
  public Action decodeAction(Action action) {
    if (actionSegments.isEmpty()) {
      return action;
    }
    float[] values = action.values().clone();
    int offset = 0;
    for (Segment segment : actionSegments) {
      values[offset] += (float) segment.start();
      offset += segment.getEncodedLength();
    }
    return new Action(values, action.logProb());
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof EnvSpaces that && getJson().equals(that.getJson());
  }

  @Override
  public int hashCode() {
    return getJson().hashCode();
  }

  @Override
  public String toString() {
    return getJson().orElse("none");
  }
}
