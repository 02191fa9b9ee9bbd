package dev.freshet.recordings.minari;

import com.fasterxml.jackson.databind.JsonNode;
import dev.freshet.recordings.dataset.NumberType;
import dev.freshet.recordings.dataset.ObservationPart;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.ValueValidator;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A leaf of a Gymnasium space, as {@code minari.serialization} writes it. It converts spaces and
 * values as the Python client does for an environment, so that a policy fits both.
 *
 * @param key the path of the leaf in its space, with a tuple's items numbered from 0
 * @param arrayPath the path of the leaf's array in an episode's HDF5 group
 * @param json the serialized space
 */
record MinariLeaf(String key, String arrayPath, JsonNode json) {
  private static final List<String> TYPES =
      List.of("Box", "Discrete", "MultiDiscrete", "MultiBinary");

  /** Converts a stored row to a part of a value. */
  interface Converter {
    void convertRow(float[] stored, float[] target, int offset);
  }

  private String getType() {
    return json.path("type").asText();
  }

  /** Returns whether a value is an array of numbers. Other spaces are not supported. */
  boolean isNumeric() {
    return TYPES.contains(getType());
  }

  /** Creates the error for a leaf that is not numeric, which ends in {@code remedy}. */
  InputException createTypeError(String remedy) {
    return new InputException(
        "%s has the space %s; expected one of %s%s"
            .formatted(
                InputException.quote(arrayPath), InputException.quote(getType()), TYPES, remedy));
  }

  /** Returns the shape of one stored value, unless it is stored as a JPEG image. */
  List<Integer> getShape() {
    return switch (getType()) {
      case "Box" -> readIntegers("shape");
      case "MultiBinary" -> readIntegers("n");
      case "MultiDiscrete" -> List.of(readIntegers("nvec").size());
      default -> List.of();
    };
  }

  ObservationPart toObservationPart() {
    return switch (getType()) {
      case "Box" -> new ObservationPart(key, getShape(), getBoxType().toElementType());
      case "Discrete" -> ObservationPart.fromSpace(key, toActionSpace(), true);
      default -> {
        Space.Simple space = toActionSpace();
        int width = getType().equals("MultiBinary") ? space.width() : space.outputs();
        yield ObservationPart.fromSpace(key, new Space.Array(List.of(width)), true);
      }
    };
  }

  Space.Simple toActionSpace() {
    return switch (getType()) {
      case "Discrete" -> new Space.Discrete(json.path("n").asInt());
      case "MultiDiscrete" -> new Space.MultiDiscrete(readIntegers("nvec"));
      case "MultiBinary" ->
          new Space.MultiDiscrete(Collections.nCopies(new Space.Array(getShape()).width(), 2));
      default -> {
        Space.Box box = new Space.Box(readFloats("low"), readFloats("high"));
        yield getBoxType().isFloat()
            ? box
            : new Space.MultiDiscrete(
                IntStream.range(0, box.width())
                    .mapToObj(i -> (int) (box.high().get(i) - box.low().get(i) + 1))
                    .toList());
      }
    };
  }

  /** Returns the conversion of an action, whose discrete elements then start at 0. */
  Converter createActionConverter() {
    return createShift(
        readFloats(getType().equals("Box") && !getBoxType().isFloat() ? "low" : "start"));
  }

  /** Returns the conversion of an observation, in which a {@code MultiDiscrete} is one-hot. */
  Converter createObservationConverter() {
    Converter shift = createShift(readFloats("start"));
    if (!getType().equals("MultiDiscrete")) {
      return shift;
    }
    Space.MultiDiscrete space = new Space.MultiDiscrete(readIntegers("nvec"));
    ValueValidator validator = new ValueValidator(arrayPath, space);
    return (stored, target, offset) -> {
      shift.convertRow(stored, stored, 0);
      validator.validateValue(stored);
      int start = offset;
      for (int i = 0; i < stored.length; i++) {
        int count = space.counts().get(i);
        Arrays.fill(target, start, start + count, 0);
        target[start + (int) stored[i]] = 1;
        start += count;
      }
    };
  }

  private static Converter createShift(List<Float> starts) {
    return (stored, target, offset) -> {
      System.arraycopy(stored, 0, target, offset, stored.length);
      for (int i = 0; i < Math.min(starts.size(), stored.length); i++) {
        target[offset + i] -= starts.get(i);
      }
    };
  }

  private NumberType getBoxType() {
    String name = json.path("dtype").asText();
    return Stream.of(NumberType.values())
        .filter(type -> type.name().toLowerCase(Locale.ROOT).equals(name))
        .findFirst()
        .orElseThrow(() ->
            new InputException(
                "%s has the dtype %s; expected floats, integers or booleans"
                    .formatted(InputException.quote(arrayPath), InputException.quote(name))));
  }

  private List<Integer> readIntegers(String field) {
    return flatten(json.path(field)).stream().map(JsonNode::asInt).toList();
  }

  private List<Float> readFloats(String field) {
    return flatten(json.path(field)).stream().map(node -> (float) node.asDouble()).toList();
  }

  private static List<JsonNode> flatten(JsonNode node) {
    List<JsonNode> values = new ArrayList<>();
    if (node.isValueNode()) {
      values.add(node);
    }
    node.forEach(item -> values.addAll(flatten(item)));
    return values;
  }
}
