package dev.freshet.schemas.config;

import dev.freshet.schemas.InputException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.SequencedMap;
import org.jspecify.annotations.Nullable;
import org.snakeyaml.engine.v2.api.Load;
import org.snakeyaml.engine.v2.exceptions.YamlEngineException;
import org.snakeyaml.engine.v2.nodes.Node;
import org.snakeyaml.engine.v2.nodes.SequenceNode;

/**
 * A config key, and the values that a sweep tries for it.
 *
 * @param values the plain maps, lists and scalars, by their YAML text
 */
public record GridAxis(String key, SequencedMap<String, @Nullable Object> values) {
  /**
   * Parses {@code KEY=VALUE,VALUE}. Each value is YAML, and may have commas within brackets or
   * quotes.
   *
   * @throws InputException if {@code text} is malformed, or repeats a value
   */
  public static GridAxis parse(String text) {
    String label = "--grid " + text;
    String[] parts = text.split("=", 2);
    String yaml = "[" + (parts.length == 2 ? parts[1] : "") + "]";
    List<Node> nodes =
        ConfigFile.parseYamlNode(label, yaml).orElse(null) instanceof SequenceNode sequence
            ? sequence.getValue()
            : List.of();
    if (nodes.isEmpty() || !parts[0].matches(ConfigFile.KEY_PATTERN)) {
      throw new InputException(
          label + ": expected KEY=VALUE,VALUE, such as algorithm.learning_rate=1e-3,3e-4");
    }
    SequencedMap<String, @Nullable Object> values = new LinkedHashMap<>();
    for (Node node : nodes) {
      String valueText =
          yaml.substring(
              yaml.offsetByCodePoints(0, node.getStartMark().orElseThrow().getIndex()),
              yaml.offsetByCodePoints(0, node.getEndMark().orElseThrow().getIndex()));
      Object value = loadValue(label, valueText);
      if (values.containsValue(value)) {
        throw new InputException(label + ": the value " + valueText + " is repeated");
      }
      values.put(valueText, value);
    }
    return new GridAxis(parts[0], values);
  }

  private static @Nullable Object loadValue(String label, String yaml) {
    try {
      return new Load(ConfigFile.createLoadSettings(label)).loadFromString(yaml);
    } catch (YamlEngineException e) {
      throw new InputException(label + ": the value " + yaml + " is not valid YAML", e);
    }
  }
}
