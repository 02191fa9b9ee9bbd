package dev.freshet.recordings.minari;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;

/**
 * The contents of a dataset's {@code metadata.json}.
 *
 * @param actions the leaves of {@code actionSpace}, in its order
 */
record MinariMetadata(
    long episodeCount,
    long stepCount,
    List<MinariLeaf> observations,
    List<MinariLeaf> actions,
    Space actionSpace) {
  private static final int MAX_FILE_BYTES = 64 << 20;
  private static final int MAX_DEPTH = 8;

  /** Python writes an absent bound as {@code Infinity}. */
  private static final ObjectMapper JSON =
      JsonMapper.builder().enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS).build();

  /** Reads {@code file}. The message of an {@link InputException} does not name it. */
  static MinariMetadata read(Path file) throws IOException {
    if (Files.size(file) > MAX_FILE_BYTES) {
      throw new InputException("the file has more than " + MAX_FILE_BYTES + " bytes");
    }
    try {
      JsonNode root = JSON.readTree(file.toFile());
      String format = root.path("data_format").asText("hdf5");
      if (!format.equals("hdf5")) {
        throw new InputException(
            "data_format is %s; only hdf5 is supported".formatted(InputException.quote(format)));
      }
      List<MinariLeaf> observations = new ArrayList<>();
      collectLeaves(readSpace(root, "observation_space", "observations"), 0, observations);
      MinariLeaf action = readSpace(root, "action_space", "actions");
      List<MinariLeaf> actions = new ArrayList<>();
      collectLeaves(action, 0, actions);
      return new MinariMetadata(
          readCount(root, "total_episodes"),
          readCount(root, "total_steps"),
          observations,
          actions,
          toActionSpace(action));
    } catch (JsonProcessingException e) {
      throw new InputException(
          "the JSON is truncated or invalid: " + InputException.quote(e.getOriginalMessage()), e);
    }
  }

  private static long readCount(JsonNode root, String key) {
    if (!root.path(key).isIntegralNumber() || root.path(key).asLong() < 0) {
      throw new InputException(key + " must be an integer of at least 0");
    }
    return root.path(key).asLong();
  }

  /** Returns the root of a space, which may have sub-spaces. */
  private static MinariLeaf readSpace(JsonNode root, String key, String arrayPath)
      throws JsonProcessingException {
    if (!root.path(key).isTextual()) {
      throw new InputException(key + " is missing; expected a serialized Gymnasium space");
    }
    return new MinariLeaf("", arrayPath, JSON.readTree(root.path(key).asText()));
  }

  /**
   * Returns the items of a {@code Dict} or a {@code Tuple}, in the order of {@link Space.Parts}.
   */
  private static SortedMap<String, MinariLeaf> getSubSpaces(MinariLeaf parent) {
    SortedMap<String, MinariLeaf> children = new TreeMap<>();
    JsonNode items = parent.json().path("subspaces");
    for (Map.Entry<String, JsonNode> item : items.properties()) {
      children.put(item.getKey(), createChild(parent, item.getKey(), "", item.getValue()));
    }
    for (int i = 0; items.isArray() && i < items.size(); i++) {
      String name = Integer.toString(i);
      children.put(name, createChild(parent, name, "_index_", items.get(i)));
    }
    return children;
  }

  private static MinariLeaf createChild(
      MinariLeaf parent, String name, String arrayPrefix, JsonNode json) {
    return new MinariLeaf(
        parent.key().isEmpty() ? name : parent.key() + "/" + name,
        parent.arrayPath() + "/" + arrayPrefix + name,
        json);
  }

  private static void collectLeaves(MinariLeaf node, int depth, List<MinariLeaf> leaves) {
    if (depth > MAX_DEPTH) {
      throw new InputException("a space has more than " + MAX_DEPTH + " nesting levels");
    }
    SortedMap<String, MinariLeaf> children = getSubSpaces(node);
    if (children.isEmpty()) {
      leaves.add(node);
    }
    children.values().forEach(child -> collectLeaves(child, depth + 1, leaves));
  }

  private static Space toActionSpace(MinariLeaf node) {
    Map<String, Space> parts = new HashMap<>();
    getSubSpaces(node).forEach((name, child) -> parts.put(name, toActionSpace(child)));
    if (!parts.isEmpty()) {
      return new Space.Parts(parts);
    }
    if (!node.isNumeric()) {
      throw node.createTypeError("");
    }
    return node.toActionSpace();
  }
}
