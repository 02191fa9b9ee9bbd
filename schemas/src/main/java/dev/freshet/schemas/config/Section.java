package dev.freshet.schemas.config;

import static java.util.Objects.requireNonNull;

import dev.freshet.schemas.InputException;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.snakeyaml.engine.v2.common.FlowStyle;
import org.snakeyaml.engine.v2.common.ScalarStyle;
import org.snakeyaml.engine.v2.nodes.MappingNode;
import org.snakeyaml.engine.v2.nodes.Node;
import org.snakeyaml.engine.v2.nodes.NodeTuple;
import org.snakeyaml.engine.v2.nodes.ScalarNode;
import org.snakeyaml.engine.v2.nodes.Tag;

/**
 * One YAML mapping of a config. Reading a key declares it and records its resolved value; {@link
 * #rejectUnknownKeys} rejects keys that were never read.
 */
public final class Section {
  private final String path;
  private final String position;
  private final Map<String, NodeTuple> entries = new LinkedHashMap<>();
  private final Map<String, Section> children = new LinkedHashMap<>();
  private final Map<String, Object> resolved = new LinkedHashMap<>();
  private final Set<String> declaredKeys = new LinkedHashSet<>();

  /** The keys whose resolved value is the default for a new run. */
  private final Set<String> defaultedKeys = new HashSet<>();

  /** The values of the stored run that this config continues, by dotted key; null for a new run. */
  private final @Nullable Map<String, String> storedValues;

  private @Nullable Section parent;

  Section(
      String path,
      String position,
      List<NodeTuple> tuples,
      @Nullable Map<String, String> storedValues) {
    this.storedValues = storedValues;
    this.path = path;
    this.position = position;
    for (NodeTuple tuple : tuples) {
      String keyPosition = ConfigFile.formatPosition(tuple.getKeyNode());
      if (!(tuple.getKeyNode() instanceof ScalarNode key)) {
        throw new InputException(
            keyPosition + ": a key" + formatParentSuffix() + " must be a scalar");
      }
      if (entries.put(key.getValue(), tuple) != null) {
        throw new InputException(
            keyPosition
                + ": key "
                + InputException.quote(key.getValue())
                + formatParentSuffix()
                + " is given twice");
      }
    }
  }

  /**
   * Returns an unread copy of this root section, as the config of a stored run or of its
   * continuation. See {@link #getWithPreviousDefault}.
   *
   * @param values the stored run's {@link #getFlattenedValues}, as far as they are known
   */
  public Section withStoredValues(Map<String, String> values) {
    return new Section(path, position, List.copyOf(entries.values()), Map.copyOf(values));
  }

  /** Returns the config's top-level section. */
  public Section getRoot() {
    return parent == null ? this : parent.getRoot();
  }

  /** Declares {@code key} and returns whether the config sets it. */
  public boolean has(String key) {
    declaredKeys.add(key);
    return entries.containsKey(key);
  }

  /** Returns the mapping under {@code key}, which is empty if the config omits it. */
  public Section section(String key) {
    Section child = children.get(key);
    if (child == null) {
      Node node = has(key) ? getValueNode(key) : null;
      boolean isEmpty = node == null || (node instanceof ScalarNode s && s.getValue().isEmpty());
      if (!isEmpty && !(node instanceof MappingNode)) {
        throw error(key, "must hold keys and values");
      }
      child =
          new Section(
              getQualifiedKey(key),
              getPosition(key),
              node instanceof MappingNode m ? m.getValue() : List.of(),
              storedValues);
      child.parent = this;
      children.put(key, child);
      resolved.put(key, child.resolved);
    }
    return child;
  }

  /** Like {@link #section}, but {@code key: VALUE} means {@code key: {childKey: VALUE}}. */
  Section sectionWithShorthand(String key, String childKey) {
    if (has(key) && getValueNode(key) instanceof ScalarNode value && !value.getValue().isEmpty()) {
      Node childName =
          new ScalarNode(
              Tag.STR, true, childKey, ScalarStyle.PLAIN, value.getStartMark(), value.getEndMark());
      Node mapping =
          new MappingNode(Tag.MAP, List.of(new NodeTuple(childName, value)), FlowStyle.FLOW);
      entries.put(key, new NodeTuple(requireNonNull(entries.get(key)).getKeyNode(), mapping));
    }
    return section(key);
  }

  /** Returns the keys that the config sets, in its order. */
  List<String> getKeys() {
    return List.copyOf(entries.keySet());
  }

  /** Returns the keys whose values are mappings. */
  List<String> getMappingKeys() {
    return entries.keySet().stream()
        .filter(key -> getValueNode(key) instanceof MappingNode)
        .toList();
  }

  /**
   * Reads a required value.
   *
   * @param key the key within this section
   * @param setting the type and valid range of the value
   * @throws InputException if the key is missing or its value is invalid
   */
  public <T> T get(String key, Setting<T> setting) {
    if (!has(key)) {
      Set<String> unreadKeys = new LinkedHashSet<>(entries.keySet());
      unreadKeys.removeAll(declaredKeys);
      throw KeySuggester.findClosestKey(key, unreadKeys)
          .map(this::createUnknownKeyError)
          .orElseGet(() -> error(key, "is required"));
    }
    Node node = getValueNode(key);
    Optional<T> value = setting.parseNode(node);
    if (value.isEmpty()) {
      String actual =
          node instanceof ScalarNode s ? ", not " + InputException.quote(s.getValue()) : "";
      throw error(key, "must be " + setting.describeExpected() + actual);
    }
    return recordValue(key, setting, value.get());
  }

  /**
   * Reads a value with a default.
   *
   * @param key the key within this section
   * @param setting the type and valid range of the value
   * @param defaultValue the result if the config omits the key
   * @throws InputException if the value is invalid
   */
  public <T> T get(String key, Setting<T> setting, T defaultValue) {
    if (has(key)) {
      return get(key, setting);
    }
    recordValue(key, setting, defaultValue);
    defaultedKeys.add(key);
    return defaultValue;
  }

  /**
   * Reads a value whose default differs from the behavior of an earlier release, because the key is
   * new or its default has changed. A run that is resumed or reproduced keeps its stored value of
   * such a key, unless the config sets it.
   *
   * <p>Read the key even where another mutable setting makes it unused. Otherwise a new run does
   * not store it, and takes {@code previousDefault} when that setting changes.
   *
   * @param key the key within this section
   * @param setting the type and valid range of the value
   * @param defaultValue the value for a new run
   * @param previousDefault the value for a stored run whose config lacks the key
   * @throws InputException if the value is invalid
   */
  public <T> T getWithPreviousDefault(
      String key, Setting<T> setting, T defaultValue, T previousDefault) {
    if (storedValues == null || has(key)) {
      return get(key, setting, defaultValue);
    }
    return recordValue(key, setting, findStoredValue(key, setting).orElse(previousDefault));
  }

  /** Returns the value of {@code key} in the stored run that this config continues, if any. */
  <T> Optional<T> findStoredValue(String key, Setting<T> setting) {
    String qualifiedKey = getQualifiedKey(key);
    return Optional.ofNullable(storedValues)
        .map(values -> values.get(qualifiedKey))
        .flatMap(text -> ConfigFile.parseYamlNode(qualifiedKey, text))
        .flatMap(setting::parseNode);
  }

  /**
   * Reads an optional value that has no default; throws {@link InputException} if it is invalid.
   */
  public <T> Optional<T> find(String key, Setting<T> setting) {
    return has(key) ? Optional.of(get(key, setting)) : Optional.empty();
  }

  /** Records a computed {@code value}, so that it appears in the resolved config. */
  public <T> T recordValue(String key, Setting<T> setting, T value) {
    defaultedKeys.remove(key);
    resolved.put(key, setting.toYamlValue(value));
    return value;
  }

  /** Creates an exception with the message "file:line: a.b.key {@code problem}". */
  public InputException error(String key, String problem) {
    return new InputException(getPosition(key) + ": " + getQualifiedKey(key) + " " + problem);
  }

  /**
   * Throws {@link InputException} for the first undeclared key here or in a child. Call after all
   * keys are read.
   */
  public void rejectUnknownKeys() {
    for (String key : entries.keySet()) {
      if (!declaredKeys.contains(key)) {
        throw createUnknownKeyError(key);
      }
    }
    children.values().forEach(Section::rejectUnknownKeys);
  }

  /** Returns the resolved values as plain maps, lists and scalars. */
  Map<String, Object> getResolvedValues() {
    return resolved;
  }

  /** Returns {@link #getResolvedValues} without the defaults for a new run. */
  Map<String, Object> getExplicitValues() {
    Map<String, Object> values = new LinkedHashMap<>(resolved);
    values.keySet().removeAll(defaultedKeys);
    children.forEach((key, child) -> values.put(key, child.getExplicitValues()));
    return values;
  }

  /** Returns the resolved values as strings, by dotted key. */
  public Map<String, String> getFlattenedValues() {
    Map<String, String> values = new LinkedHashMap<>();
    resolved.forEach((key, value) -> {
      Section child = children.get(key);
      values.putAll(
          child == null
              ? Map.of(getQualifiedKey(key), value.toString())
              : child.getFlattenedValues());
    });
    return values;
  }

  private InputException createUnknownKeyError(String key) {
    String hint =
        KeySuggester.findClosestKey(key, declaredKeys)
            .map(k -> "did you mean \"" + k + "\"?")
            .orElse("the keys are " + String.join(", ", declaredKeys));
    return new InputException(
        getPosition(key)
            + ": unknown key "
            + InputException.quote(key)
            + formatParentSuffix()
            + "; "
            + hint);
  }

  private Node getValueNode(String key) {
    return requireNonNull(entries.get(key)).getValueNode();
  }

  private String getPosition(String key) {
    NodeTuple entry = entries.get(key);
    return entry == null ? position : ConfigFile.formatPosition(entry.getKeyNode());
  }

  private String getQualifiedKey(String key) {
    return path.isEmpty() ? key : path + "." + key;
  }

  private String formatParentSuffix() {
    return path.isEmpty() ? "" : " under " + path;
  }
}
