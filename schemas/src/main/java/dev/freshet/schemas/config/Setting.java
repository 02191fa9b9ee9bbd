package dev.freshet.schemas.config;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.DoublePredicate;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.snakeyaml.engine.v2.api.Load;
import org.snakeyaml.engine.v2.constructor.StandardConstructor;
import org.snakeyaml.engine.v2.exceptions.YamlEngineException;
import org.snakeyaml.engine.v2.nodes.MappingNode;
import org.snakeyaml.engine.v2.nodes.Node;
import org.snakeyaml.engine.v2.nodes.ScalarNode;
import org.snakeyaml.engine.v2.nodes.SequenceNode;

/**
 * The type and valid range of a config value: parses it, serializes it and describes it in errors.
 */
public final class Setting<T> {
  public static final Setting<String> TEXT =
      createScalarSetting(
          "a non-blank string", text -> Optional.of(text).filter(t -> !t.isBlank()));

  /** Persisted: checkpoints store resolved settings as text and compare them on restore. */
  private static final String NONE = "none";

  /** A name that is valid as a topic name, a directory name and a metric label. */
  public static final Setting<String> NAME =
      matching(
          "[A-Za-z0-9][\\w.-]{0,99}", "up to 100 letters, digits, dots, dashes and underscores");

  public static final Setting<Boolean> FLAG =
      createScalarSetting(
          "true or false",
          text ->
              switch (text.toLowerCase(Locale.ROOT)) {
                case "true", "yes", "on" -> Optional.of(true);
                case "false", "no", "off" -> Optional.of(false);
                default -> Optional.empty();
              });

  public static final Setting<Double> NUMBER = createNumberSetting("a number", x -> true);
  public static final Setting<Double> POSITIVE =
      createNumberSetting("a number above 0", x -> x > 0);
  public static final Setting<Double> NOT_NEGATIVE =
      createNumberSetting("a number of at least 0", x -> x >= 0);
  public static final Setting<Double> FRACTION =
      createNumberSetting("a number from 0 to 1", x -> x >= 0 && x <= 1);

  /** A number, or an infinity such as {@code -inf}, which YAML also spells {@code -.inf}. */
  static final Setting<Double> NUMBER_OR_INFINITY =
      new Setting<>(
          "a number, inf or -inf",
          node ->
              getScalarText(node)
                  .filter(text -> text.matches("(?i)[-+]?(\\.?inf|infinity)"))
                  .map(text ->
                      text.startsWith("-") ? Double.NEGATIVE_INFINITY : Double.POSITIVE_INFINITY)
                  .or(() -> NUMBER.parseNode(node)),
          value -> value.isInfinite() ? (value < 0 ? "-inf" : "inf") : value);

  public static final Setting<Duration> DURATION =
      new Setting<>(
          "a time such as 100ms, 10s, 5m or 2h",
          node -> getScalarText(node).flatMap(Setting::parseDuration),
          d -> d.toMillis() + "ms");

  /**
   * A path relative to the working directory or, if absent there, to the config's directory. It is
   * serialized as an absolute path.
   */
  public static final Setting<Path> FILE =
      new Setting<>("a file path", Setting::parsePath, Path::toString);

  /** A size in bytes, of at least 1 MB. */
  static final Setting<Long> SIZE =
      new Setting<>(
          "a size of at least 1MB, such as 500MB or 10GiB",
          node ->
              getScalarText(node).flatMap(ByteSizes::parseSize).filter(bytes -> bytes >= 1_000_000),
          ByteSizes::formatExact);

  /** An arbitrary mapping, converted to a JSON string. */
  public static final Setting<String> JSON_OBJECT =
      new Setting<>(
          "keys and plain values", Setting::convertYamlToJson, Setting::convertJsonToYaml);

  /** {@code NAME} or {@code {NAME: {KEY: VALUE}}}, converted to JSON of the second form. */
  static final Setting<String> NAME_WITH_ARGUMENTS =
      new Setting<>(
          "NAME or {NAME: {ARGUMENT: VALUE}}",
          Setting::parseNameWithArguments,
          Setting::convertJsonToYaml);

  private static final Pattern DURATION_PATTERN = Pattern.compile("([\\d.]+) ?(ms|s|m|h)");

  private final String expected;
  private final Function<Node, Optional<T>> parser;
  private final Function<T, Object> writer;

  private Setting(String expected, Function<Node, Optional<T>> parser, Function<T, Object> writer) {
    this.expected = expected;
    this.parser = parser;
    this.writer = writer;
  }

  /** Accepts text that matches {@code regex}. Errors read "must be {@code expected}". */
  public static Setting<String> matching(String regex, String expected) {
    return createScalarSetting(expected, text -> Optional.of(text).filter(t -> t.matches(regex)));
  }

  /** Accepts one of {@code choices}, ignoring case. */
  public static Setting<String> oneOf(Collection<String> choices) {
    return oneOf(choices, "");
  }

  /** Like {@link #oneOf(Collection)}; errors append {@code hint} to the list of choices. */
  public static Setting<String> oneOf(Collection<String> choices, String hint) {
    return createScalarSetting(
        "one of " + String.join(", ", choices) + hint,
        text -> choices.stream().filter(text::equalsIgnoreCase).findFirst());
  }

  /**
   * Accepts a long from {@code min} to {@code max} inclusive, also written as {@code 1e6} or {@code
   * 1_000_000}.
   */
  public static Setting<Long> count(long min, long max) {
    String range = max == Long.MAX_VALUE ? "of at least " + min : "from " + min + " to " + max;
    return createScalarSetting(
        "an integer " + range,
        text ->
            parseDecimal(text)
                .filter(d ->
                    d.compareTo(BigDecimal.valueOf(min)) >= 0
                        && d.compareTo(BigDecimal.valueOf(max)) <= 0)
                .filter(d -> d.stripTrailingZeros().scale() <= 0)
                .map(BigDecimal::longValue));
  }

  /**
   * Accepts an int from {@code min} to {@code max} inclusive, in the notations of {@link #count}.
   */
  public static Setting<Integer> integer(int min, int max) {
    Setting<Long> longSetting = count(min, max);
    return new Setting<>(
        longSetting.expected, node -> longSetting.parseNode(node).map(Long::intValue), n -> n);
  }

  /** Accepts this setting's values, or {@code none} as an empty optional. */
  public Setting<Optional<T>> orNone() {
    return orKeyword(NONE);
  }

  /** Accepts this setting's values, or {@code auto} as an empty optional. */
  Setting<Optional<T>> orAuto() {
    return orKeyword("auto");
  }

  @SuppressWarnings("OptionalMapToOptional") // The outer Optional is the parse result.
  private Setting<Optional<T>> orKeyword(String keyword) {
    return new Setting<>(
        expected + ", or " + keyword,
        node ->
            getScalarText(node).filter(keyword::equalsIgnoreCase).isPresent()
                ? Optional.of(Optional.empty())
                : parseNode(node).map(Optional::of),
        value -> value.map(writer).orElse(keyword));
  }

  /** Accepts a list of up to {@code maxSize} of this setting's values. */
  public Setting<List<T>> list(int maxSize) {
    return new Setting<>(
        "a list of up to " + maxSize + " items, each " + expected,
        node -> {
          if (!(node instanceof SequenceNode items) || items.getValue().size() > maxSize) {
            return Optional.empty();
          }
          List<T> values =
              items.getValue().stream().flatMap(item -> parseNode(item).stream()).toList();
          return Optional.of(values).filter(v -> v.size() == items.getValue().size());
        },
        values -> values.stream().map(writer).toList());
  }

  /** Accepts one of this setting's values, or a non-empty list of up to {@code maxSize}. */
  public Setting<List<T>> oneOrMore(int maxSize) {
    Setting<List<T>> list = list(maxSize);
    return new Setting<>(
        expected + ", or a list of up to " + maxSize + " of those",
        node ->
            parseNode(node)
                .map(List::of)
                .or(() -> list.parseNode(node).filter(values -> !values.isEmpty())),
        values -> values.size() == 1 ? toYamlValue(values.get(0)) : list.toYamlValue(values));
  }

  String describeExpected() {
    return expected;
  }

  Optional<T> parseNode(Node node) {
    return parser.apply(node);
  }

  Object toYamlValue(T value) {
    return writer.apply(value);
  }

  private static <T> Setting<T> createScalarSetting(
      String expected, Function<String, Optional<T>> parser) {
    return new Setting<>(expected, node -> getScalarText(node).flatMap(parser), value -> value);
  }

  /** Returns a setting for a number from {@code min} to {@code max}, inclusive. */
  public static Setting<Double> number(double min, double max) {
    return createNumberSetting("a number from " + min + " to " + max, x -> x >= min && x <= max);
  }

  private static Setting<Double> createNumberSetting(String expected, DoublePredicate isValid) {
    return createScalarSetting(
        expected,
        text ->
            parseDecimal(text)
                .map(BigDecimal::doubleValue)
                .filter(x -> Float.isFinite(x.floatValue()) && isValid.test(x)));
  }

  private static Optional<String> getScalarText(Node node) {
    return node instanceof ScalarNode scalar ? Optional.of(scalar.getValue()) : Optional.empty();
  }

  private static Optional<Path> parsePath(Node node) {
    return getScalarText(node)
        .filter(name -> !name.isBlank() && name.indexOf(0) < 0)
        .map(name ->
            Path.of(
                name.replaceFirst(
                    "^~(?=/)", Matcher.quoteReplacement(System.getProperty("user.home")))))
        .map(path -> {
          Path configRelative =
              Path.of(node.getStartMark().orElseThrow().getName())
                  .resolveSibling(
                      path.isAbsolute() ? requireNonNullElse(path.getFileName(), path) : path);
          return (Files.exists(path) || !Files.exists(configRelative) ? path : configRelative)
              .toAbsolutePath()
              .normalize();
        });
  }

  static Optional<String> convertYamlToJson(Node node) {
    try {
      Object data =
          new StandardConstructor(ConfigFile.createLoadSettings(""))
              .constructSingleDocument(Optional.of(node));
      return data instanceof Map
          ? Optional.of(new ObjectMapper().writeValueAsString(data))
          : Optional.empty();
    } catch (JsonProcessingException | YamlEngineException e) {
      return Optional.empty();
    }
  }

  private static Optional<String> parseNameWithArguments(Node node) {
    if (node instanceof MappingNode mapping) {
      return mapping.getValue().size() == 1
              && mapping.getValue().get(0).getValueNode() instanceof MappingNode
          ? convertYamlToJson(node)
          : Optional.empty();
    }
    return TEXT.parseNode(node)
        .map(name ->
            JsonNodeFactory.instance
                .objectNode()
                .set(name, JsonNodeFactory.instance.objectNode())
                .toString());
  }

  private static Object convertJsonToYaml(String json) {
    return new Load(ConfigFile.createLoadSettings("")).loadFromString(json);
  }

  private static Optional<BigDecimal> parseDecimal(String text) {
    String digits = text.replace("_", "");
    boolean isNumber =
        digits.matches("[+-]?(\\d{1,40}(\\.\\d{0,40})?|\\.\\d{1,40})([eE][+-]?\\d{1,3})?");
    return isNumber ? Optional.of(new BigDecimal(digits)) : Optional.empty();
  }

  /** Parses a duration such as {@code 100ms}; returns empty if {@code text} is invalid. */
  public static Optional<Duration> parseDuration(String text) {
    Matcher parts = DURATION_PATTERN.matcher(text);
    if (!parts.matches()) {
      return Optional.empty();
    }
    long unit =
        switch (parts.group(2)) {
          case "ms" -> 1;
          case "s" -> 1_000;
          case "m" -> 60_000;
          default -> 3_600_000;
        };
    return parseDecimal(parts.group(1))
        .map(d -> d.doubleValue() * unit)
        .filter(ms -> ms >= 1 && ms < 1e12)
        .map(ms -> Duration.ofMillis(Math.round(ms)));
  }
}
