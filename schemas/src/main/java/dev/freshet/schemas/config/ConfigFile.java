package dev.freshet.schemas.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.schemas.InputException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import org.snakeyaml.engine.v2.api.Dump;
import org.snakeyaml.engine.v2.api.DumpSettings;
import org.snakeyaml.engine.v2.api.LoadSettings;
import org.snakeyaml.engine.v2.api.lowlevel.Compose;
import org.snakeyaml.engine.v2.common.FlowStyle;
import org.snakeyaml.engine.v2.exceptions.Mark;
import org.snakeyaml.engine.v2.exceptions.MarkedYamlEngineException;
import org.snakeyaml.engine.v2.exceptions.YamlEngineException;
import org.snakeyaml.engine.v2.nodes.MappingNode;
import org.snakeyaml.engine.v2.nodes.Node;
import org.snakeyaml.engine.v2.nodes.NodeTuple;
import org.snakeyaml.engine.v2.nodes.ScalarNode;
import org.snakeyaml.engine.v2.schema.CoreSchema;

/**
 * Parses YAML and command-line overrides into a {@link Section}, and serializes a section to YAML.
 */
public final class ConfigFile {
  static final String KEY_PATTERN = "\\w+(\\.\\w+){0,8}";

  private static final int MAX_BYTES = 1 << 20;
  private static final String OVERRIDE_PREFIX = "--set ";

  private ConfigFile() {}

  /**
   * Reads a YAML config file.
   *
   * @param file the config, at most 1 MiB of UTF-8
   * @param overrides assignments of the form {@code a.b=value}, applied in order
   * @throws InputException if the file is unreadable, or it or an override is malformed
   */
  public static Section read(Path file, List<String> overrides) {
    try (InputStream in = Files.newInputStream(file)) {
      byte[] bytes = in.readNBytes(MAX_BYTES + 1);
      if (bytes.length > MAX_BYTES) {
        throw new InputException(file + ": a config may be at most 1 MiB");
      }
      return parse(file.toString(), new String(bytes, UTF_8), overrides);
    } catch (IOException e) {
      throw InputException.forFile(file, e);
    }
  }

  /**
   * Like {@link #read}, for the text {@code yaml}. Error messages use {@code name} as the file
   * name.
   */
  public static Section parse(String name, String yaml, List<String> overrides) {
    if (!(parseYamlNode(name, yaml).orElse(null) instanceof MappingNode root)) {
      throw new InputException(
          name + ":1: a config must be YAML keys and values, such as \"policy: cartpole\"");
    }
    overrides.forEach(override -> applyOverride(root, override));
    return new Section("", name + ":1", root.getValue(), /* storedValues= */ null);
  }

  /**
   * Converts a config file to JSON without validating its keys, which may belong to a plugin.
   *
   * @throws InputException if the file is unreadable, or is not a mapping of plain values
   */
  public static String readAsJson(Path file) {
    try {
      return parseYamlNode(file.toString(), Files.readString(file))
          .flatMap(Setting::convertYamlToJson)
          .orElseThrow(() -> new InputException(file + ": a config must be YAML keys and values"));
    } catch (IOException e) {
      throw InputException.forFile(file, e);
    }
  }

  /** Serializes every value that was read from {@code root}, including defaults. */
  public static String toYaml(Section root) {
    return dumpYaml(root.getResolvedValues());
  }

  /** Like {@link #toYaml}, but omits each key that took the default for a new run. */
  public static String toExplicitYaml(Section root) {
    return dumpYaml(root.getExplicitValues());
  }

  /** Serializes plain maps, lists and scalars. */
  public static String dumpYaml(Map<String, Object> values) {
    DumpSettings settings =
        DumpSettings.builder()
            .setSchema(new CoreSchema())
            .setDefaultFlowStyle(FlowStyle.BLOCK)
            .build();
    return new Dump(settings).dumpToString(values);
  }

  /** Formats the source of {@code node}: a file and line, or an override. */
  static String formatPosition(Node node) {
    return formatPosition(node.getStartMark().orElseThrow());
  }

  private static String formatPosition(Mark mark) {
    return mark.getName().startsWith(OVERRIDE_PREFIX)
        ? mark.getName()
        : mark.getName() + ":" + (mark.getLine() + 1);
  }

  /** Uses YAML's core schema, which accepts Python's {@code True} as a boolean. */
  static LoadSettings createLoadSettings(String label) {
    return LoadSettings.builder().setLabel(label).setSchema(new CoreSchema()).build();
  }

  static Optional<Node> parseYamlNode(String name, String yaml) {
    try {
      return new Compose(createLoadSettings(name)).composeString(yaml);
    } catch (MarkedYamlEngineException e) {
      String position = e.getProblemMark().map(ConfigFile::formatPosition).orElse(name);
      String hint =
          EnvironmentReferences.containsReference(yaml)
              ? "; within {} or [], write a reference in quotes, as \"${env:NAME}\""
              : "";
      throw new InputException(position + ": not valid YAML: " + e.getProblem().strip() + hint, e);
    } catch (YamlEngineException | IllegalArgumentException | IndexOutOfBoundsException e) {
      // The scanner throws the last two types for some invalid escape sequences.
      throw new InputException(name + ": not valid YAML in UTF-8: " + e.getMessage(), e);
    } catch (StackOverflowError e) {
      throw new InputException(name + ": the YAML is nested too deeply", e);
    }
  }

  private static void applyOverride(MappingNode root, String override) {
    String label = OVERRIDE_PREFIX + override;
    String[] parts = override.split("=", 2);
    Optional<Node> value = parts.length == 2 ? parseYamlNode(label, parts[1]) : Optional.empty();
    if (value.isEmpty() || !parts[0].matches(KEY_PATTERN)) {
      throw new InputException(label + ": expected KEY=VALUE, such as algorithm.gamma=0.9");
    }
    String[] keys = parts[0].split("\\.", -1);
    MappingNode parent = root;
    for (int i = 0; i < keys.length; i++) {
      String key = keys[i];
      Predicate<NodeTuple> matchesKey =
          entry -> entry.getKeyNode() instanceof ScalarNode s && s.getValue().equals(key);
      Node valueNode =
          parent.getValue().stream()
              .filter(matchesKey)
              .map(NodeTuple::getValueNode)
              .findFirst()
              .orElse(null);
      boolean isLastKey = i == keys.length - 1;
      if (isLastKey || !(valueNode instanceof MappingNode)) {
        valueNode = isLastKey ? value.get() : parseYamlNode(label, "{}").orElseThrow();
        parent.getValue().removeIf(matchesKey);
        parent.getValue().add(new NodeTuple(parseYamlNode(label, key).orElseThrow(), valueNode));
      }
      if (!isLastKey) {
        parent = (MappingNode) valueNode;
      }
    }
  }
}
